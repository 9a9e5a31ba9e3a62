package api

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"
)

// laterEcho is the parameters of test.echo as a later version might have them.
type laterEcho struct {
	echoParams
	Loud  bool  `json:"loud"`
	Quiet *bool `json:"quiet"`
}

func TestAnOlderDaemonRefusesOnlyWhatIsSet(t *testing.T) {
	later := Op[laterEcho, string](testEcho)
	for as, cure := range map[Caller]string{{}: "`hesperctl daemon restart` on machine-b", {Machine: "a"}: "update Hesper on machine-b"} {
		b := machine("b")
		older := connect(t, b, as)
		if got, err := later.Call(t.Context(), older, laterEcho{echoParams: echoParams{Text: "!"}}); err != nil || got != "b!!" {
			t.Errorf("with nothing new set: %q, %v", got, err)
		}
		for name, params := range map[string]laterEcho{`"loud"`: {Loud: true}, `"quiet"`: {Quiet: new(false)}} {
			if _, err := later.Call(t.Context(), older, params); CodeOf(err) != Usage || !strings.Contains(err.Error(), name) || !strings.Contains(AsError(err).Hint, cure) {
				t.Errorf("with %s set: %#v", name, err)
			}
		}
		if _, err := older.Invoke(t.Context(), Request{Op: "test.later"}, nil); CodeOf(err) != Usage || !strings.Contains(AsError(err).Hint, cure) {
			t.Errorf("a new operation: %#v", err)
		}
		if b.served.Load() != 1 {
			t.Errorf("served %d calls", b.served.Load())
		}
	}
}

func TestUnsetFieldsAreLeftOutAtAnyDepth(t *testing.T) {
	got, err := encodeParams(map[string][]*laterEcho{"k": {{Loud: true}, nil, {}}})
	if want := `{"k":[{"loud":true},null,{}]}`; err != nil || string(got) != want {
		t.Fatalf("got %s, %v", got, err)
	}
}

// fill sets about two thirds of v.
func fill(v reflect.Value, random *rand.Rand) {
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(random.Int64N(1e9), 0).UTC()))
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field, random)
		}
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte(`{"kept":0}`))
	case !v.CanSet() || random.IntN(3) == 0:
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), random)
	case kind == reflect.Slice:
		n := random.IntN(3)
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			fill(v.Index(i), random)
		}
	case kind == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, random)
		fill(value, random)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case kind == reflect.String:
		v.SetString("text")
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(7)
	case v.CanUint():
		v.SetUint(7)
	}
}

func TestLeavingOutUnsetFieldsLosesNothing(t *testing.T) {
	random, router := rand.New(rand.NewPCG(1, 2)), machine("a").router
	for _, op := range Declarations() {
		for range 30 {
			params := reflect.New(op.Params)
			fill(params.Elem(), random)
			received := func(raw json.RawMessage, err error) (decoded any) {
				if err == nil {
					decoded, err = router.decode(Call{Op: op}, raw)
				}
				if err != nil {
					t.Fatalf("%s: %v", op.Name, err)
				}
				return decoded
			}
			if got, want := received(encodeParams(params.Interface())), received(Marshal(params.Interface())); !reflect.DeepEqual(got, want) {
				t.Fatalf("%s: got %+v, want %+v", op.Name, got, want)
			}
		}
	}
}
