package preload

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strconv"
	"strings"
)

// maxReplyBytes is far more than the paths of all modules of a large framework.
const maxReplyBytes = 16 << 20

// encode makes a message of lists, as sitecustomize.py describes.
func encode(lists ...[]string) []byte {
	message := make([]byte, 4)
	for _, list := range lists {
		message = append(strconv.AppendInt(message, int64(len(list)), 10), 0)
		for _, item := range list {
			message = append(append(message, item...), 0)
		}
	}
	binary.BigEndian.PutUint32(message, uint32(len(message)-4))
	return message
}

// The kinds of reply.
const (
	importing     = "importing"      // with the module; another reply follows
	ready         = "ready"          // with the files that it has imported
	withoutExtras = "without extras" // one of them cannot be preloaded
	forked        = "forked"         // with the pid
	refused       = "refused"        // with the reason, which starts with the module's name
)

func readReply(r io.Reader) (kind string, fields []string, err error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return "", nil, err
	}
	if size > maxReplyBytes {
		return "", nil, errors.New("its reply is garbled")
	}
	var body bytes.Buffer
	if _, err := io.CopyN(&body, r, int64(size)); err != nil {
		return "", nil, err
	}
	fields = strings.Split(strings.TrimSuffix(body.String(), "\x00"), "\x00")
	return fields[0], fields[1:], nil
}
