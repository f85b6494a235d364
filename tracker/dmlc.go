package tracker

import (
	"bufio"
	"io"
	"net"
	"strings"

	"ranktop/tracker/dmlc"
	"ranktop/tracker/rabit"
	"ranktop/tracker/roster"
	"ranktop/tracker/xgboost"
)

// speakDMLC serves the one request of a Rabit or XGBoost connection.
func (t *Tracker) speakDMLC(conn net.Conn) (Protocol, error) {
	turn := t.turns.take()
	defer turn.pass()
	if _, err := io.WriteString(conn, dmlc.Magic); err != nil {
		return "", err
	}
	c := &roster.Conn{Socket: conn, In: bufio.NewReaderSize(ackAtOnce(conn), 512)}
	head, err := c.In.Peek(8)
	if err != nil {
		return "", err
	}

	var request dmlc.Request
	protocol, ranks := Rabit, t.rabit.Roster
	if xgboost.Speaks(head) {
		protocol, ranks = XGBoost, t.xgboost.Roster
		request, err = xgboost.ReadRequest(c)
	} else {
		request, err = rabit.ReadRequest(c.In)
	}
	if err != nil {
		return protocol, err
	}
	c.Greeted()

	turn.wait()
	switch request.Command {
	case dmlc.Print:
		ranks.Tell(Printed, request.Rank, strings.TrimSuffix(request.Text, "\n"), 0)
	case dmlc.Error:
		ranks.Tell(Failed, request.Rank, strings.TrimSpace("signalled an error to XGBoost's tracker "+strings.TrimSpace(request.Text)), request.Code)
	case dmlc.Shutdown:
		if protocol == Rabit {
			t.rabit.Finish(request.Rank)
		}
		ranks.Leave(request.Rank)
	case dmlc.Enlist:
		turn.pass()
		return protocol, t.rabit.Enlist(c)
	case dmlc.Admit:
		return protocol, t.rabit.Admit(c, request.Rank)
	case dmlc.Start, dmlc.Recover:
		turn.pass()
		if protocol == Rabit {
			return protocol, t.rabit.Link(t.ctx, c, request)
		}
		t.xgboost.Link(t.ctx, c, request)
	case dmlc.None:
	}
	return protocol, nil
}
