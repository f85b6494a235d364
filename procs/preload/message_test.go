package preload

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzReadReply(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x0aforked\x0042\x00"))
	f.Add([]byte("\xff\xff\xff\xffready"))
	f.Add([]byte("\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		stream := bytes.NewReader(data)
		kind, fields, err := readReply(stream)
		if err == nil {
			body := string(data[4 : len(data)-stream.Len()])
			require.Equal(t, strings.TrimSuffix(body, "\x00"), strings.Join(append([]string{kind}, fields...), "\x00"))
		}
	})
}
