package pool

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"hesper/node/api"
	"hesper/node/pool/trust"
	"hesper/transport"
)

const (
	keyFile = "device.key"
	// formerKeys is the note of the ids that this machine has had.
	formerKeys = "former"
)

// LoadKey reads the device key from the state folder, and makes one if there
// is none. A damaged key is never replaced: that would leave the pool.
func LoadKey(dir string) (ed25519.PrivateKey, error) {
	path := filepath.Join(dir, keyFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return writeKey(path)
	} else if err != nil {
		return nil, err
	}
	if block, _ := pem.Decode(text); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(ed25519.PrivateKey); ok {
			return key, nil
		}
	}
	return nil, fmt.Errorf("%s is not an Ed25519 key: restore it from a backup, or delete it and pair again", path)
}

func writeKey(path string) (ed25519.PrivateKey, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return key, renameio.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), 0o600)
}

// replaceKey sets the key aside, so that the next daemon makes a new one.
func (p *Pool) replaceKey() error {
	if !p.isTwin() {
		p.note(formerKeys, append(slices.Clone(p.former), p.self))
	}
	path := filepath.Join(p.cfg.Dir, keyFile)
	err := os.Rename(path, path+"."+string(p.self[:8])+".old")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Was reports whether id is this machine under an earlier key. It is not if
// the key was given up because another machine has it too.
func (p *Pool) Was(id api.MachineID) bool { return slices.Contains(p.former, id) }

// isTwin reports whether another running machine is known to have our key.
func (p *Pool) isTwin() bool {
	return p.twin.Load() || slices.ContainsFunc(p.Members(), func(m api.Machine) bool { return m.Problem == transport.TwinProblem })
}

// Sign signs a message with the device key. The signature is good only for
// the same purpose.
func (p *Pool) Sign(purpose string, message []byte) []byte {
	return trust.Sign(p.cfg.Key, "part/"+purpose, message)
}

// Verify checks what [Pool.Sign] made on the machine signer.
func Verify(signer api.MachineID, purpose string, message, signature []byte) bool {
	return trust.Verify(signer, "part/"+purpose, message, signature)
}
