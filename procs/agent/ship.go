package agent

import (
	"sync"

	"ranktop/procs/shipping"
	"ranktop/procs/wire"
)

// receiver is this process's end of shipping.
var receiver struct {
	sync.Once
	shipping.Host
}

// ship keeps copying off the agent's own goroutine, which must stay free for a stop.
func (a *agent) ship(step wire.Ship, reply func(wire.Message)) {
	receiver.Do(func() { receiver.Agent = a.ID })
	go func() { reply(orFailure(receiver.Handle(step))) }()
}
