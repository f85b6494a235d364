package supervisor

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"ranktop/procs/mailbox"
	"ranktop/procs/wire"
)

// deadAgent is a transport whose agent is gone once its stream has broken.
type deadAgent struct{ transport }

func (deadAgent) broke(cause error) error { return cause }

func TestAHostWhoseAgentHasGoneIsNeverLeftUp(t *testing.T) {
	welcomed := func() *hostLink {
		h := &hostLink{driver: &driver{inbox: mailbox.New[any]()}, link: wire.NewLink(wire.Handler{}), transport: deadAgent{}}
		h.ctx, h.cancel = context.WithCancelCause(t.Context())
		return h
	}
	early := welcomed()
	early.broken(io.EOF)
	require.ErrorIs(t, early.announce(), io.EOF)
	require.Empty(t, early.inbox.Take())

	late := welcomed()
	require.NoError(t, late.announce())
	late.broken(io.EOF)
	require.Len(t, late.inbox.Take(), 2, "up, and then down")
}
