package driver

import (
	"encoding/json"

	"hesper/pty/keeper"
)

func NewMachine() *Machine { return newMachine("test", "") }

func (m *Machine) Apply(d Dialect, e keeper.Event) Status {
	m.apply(d, e)
	return m.status()
}

// Reloaded is the machine as a new daemon would find it.
func (m *Machine) Reloaded() (*Machine, error) {
	data, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	loaded := NewMachine()
	return loaded, json.Unmarshal(data, loaded)
}
