package wire

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// Message is any of the types in messageTypes.
type Message any

// messageTypes numbers the messages. Both ends are built from the same source,
// which Hello checks through Protocol, so Hello and Failure keep their places.
var messageTypes = []reflect.Type{
	reflect.TypeFor[Hello](), reflect.TypeFor[Failure](), reflect.TypeFor[Done](), reflect.TypeFor[Welcome](),
	reflect.TypeFor[Prepare](), reflect.TypeFor[Prepared](), reflect.TypeFor[Reserve](),
	reflect.TypeFor[Meet](), reflect.TypeFor[Met](), reflect.TypeFor[OpenTracker](),
	reflect.TypeFor[Start](), reflect.TypeFor[Stop](), reflect.TypeFor[Signal](), reflect.TypeFor[Input](),
	reflect.TypeFor[Forget](), reflect.TypeFor[Hook](), reflect.TypeFor[HookResult](),
	reflect.TypeFor[Describe](), reflect.TypeFor[Description](), reflect.TypeFor[Suspend](),
	reflect.TypeFor[Feed](), reflect.TypeFor[Debug](), reflect.TypeFor[Debugged](),
	reflect.TypeFor[Finish](), reflect.TypeFor[Finished](),
	reflect.TypeFor[Started](), reflect.TypeFor[Exited](), reflect.TypeFor[Gone](), reflect.TypeFor[Clear](),
	reflect.TypeFor[Orphaned](), reflect.TypeFor[Listening](), reflect.TypeFor[Progress](), reflect.TypeFor[Readings](),
	reflect.TypeFor[Tracked](), reflect.TypeFor[Resigned](),
	reflect.TypeFor[Ship](), reflect.TypeFor[Shipped](), reflect.TypeFor[Checkup](), reflect.TypeFor[CheckedUp](),
	reflect.TypeFor[Member](), reflect.TypeFor[Vouch](), reflect.TypeFor[Vouched](),
}

// A message's payload is its type's number, a call number that is 0 when no
// reply is wanted, and JSON.
const (
	messageHeaderSize = 5
	replyBit          = 1 << 31
)

func encodeMessage(m Message, call uint32) frame {
	kind := slices.Index(messageTypes, reflect.TypeOf(m))
	body, err := json.Marshal(m)
	if kind < 0 || err != nil {
		panic(fmt.Sprintf("wire: cannot send a %T: %v", m, err))
	}
	f := append(newFrame(messageFrame, messageHeaderSize+len(body)), byte(kind))
	return append(binary.LittleEndian.AppendUint32(f, call), body...)
}

func decodeMessage(b []byte) (m Message, call uint32, err error) {
	if len(b) < messageHeaderSize || int(b[0]) >= len(messageTypes) {
		return nil, 0, errMalformed
	}
	value := reflect.New(messageTypes[b[0]])
	if err := json.Unmarshal(b[messageHeaderSize:], value.Interface()); err != nil {
		return nil, 0, fmt.Errorf("%w: %w", errMalformed, err)
	}
	return value.Elem().Interface(), binary.LittleEndian.Uint32(b[1:]), nil
}

// warmUp has encoding/json study the messages of a launch while the first one is still awaited.
var warmUp = sync.OnceFunc(func() {
	go func() {
		for _, m := range []Message{Hello{}, Welcome{}, Prepare{}, Prepared{}, OpenTracker{}, Start{}, Started{}, Exited{}} {
			_, _ = json.Marshal(m)
		}
	}()
})

// Exact is a string that arrives byte for byte. JSON would replace what is not
// UTF-8, as a file name may be.
type Exact string

// MarshalText implements encoding.TextMarshaler.
func (e Exact) MarshalText() ([]byte, error) {
	return base64.RawStdEncoding.AppendEncode(nil, []byte(e)), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (e *Exact) UnmarshalText(text []byte) error {
	raw, err := base64.RawStdEncoding.AppendDecode(nil, text)
	*e = Exact(raw)
	return err
}

// Words are arguments or variables that arrive byte for byte. None can hold a NUL.
type Words []string

// MarshalText implements encoding.TextMarshaler.
func (w Words) MarshalText() ([]byte, error) {
	var joined []byte
	for _, word := range w {
		joined = append(append(joined, word...), 0)
	}
	return Exact(joined).MarshalText()
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (w *Words) UnmarshalText(text []byte) error {
	var joined Exact
	err := joined.UnmarshalText(text)
	words := strings.Split(string(joined), "\x00")
	*w = words[:len(words)-1]
	return err
}
