package wire

import (
	"bufio"
	"errors"
	"io"
	"sync"
	"time"
)

// stream is one connection under a link.
type stream struct {
	in  io.ReadCloser
	out io.WriteCloser
	// greeted is set once the other end has said which frames it has.
	greeted bool
	resume  int // the index in unacked of the next frame to write
	running sync.WaitGroup
}

func (s *stream) close() {
	if s != nil {
		s.out.Close()
		s.in.Close()
	}
}

// Attach makes the link use a new stream, and closes the old one. Closing in
// and out must interrupt a read or write in progress.
func (l *Link) Attach(in io.ReadCloser, out io.WriteCloser) {
	l.attaching.Lock()
	defer l.attaching.Unlock()
	l.mu.Lock()
	l.detach()
	old := l.latest
	l.mu.Unlock()
	if old != nil {
		old.close()
		old.running.Wait()
	}

	s := &stream{in: in, out: out, greeted: old == nil}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		s.close()
		return
	}
	l.stream, l.latest, l.ackDue = s, s, true
	s.running.Go(func() { l.write(s) })
	s.running.Add(1)
	go func() {
		err := l.read(s)
		l.mu.Lock()
		current := l.stream == s
		if current {
			l.detach()
		}
		l.mu.Unlock()
		s.close()
		s.running.Done()
		if current && l.handler.Broken != nil {
			l.handler.Broken(err)
		}
	}()
}

func (l *Link) detach() *stream {
	s := l.stream
	l.stream = nil
	l.toWrite.Broadcast()
	l.hasRoom.Broadcast()
	return s
}

// write leaves the report of a broken stream to read, which may yet find a farewell.
func (l *Link) write(s *stream) {
	out := bufio.NewWriterSize(s.out, minPooledSize)
	for {
		f, attached := l.nextFrame(s, out.Buffered() == 0)
		var err error
		switch {
		case !attached:
			return
		case f == nil:
			err = out.Flush()
		case len(f) >= minPooledSize:
			if err = out.Flush(); err == nil {
				_, err = s.out.Write(f)
			}
		default:
			_, err = out.Write(f)
		}
		if err != nil {
			return
		}
	}
}

// nextFrame gives acks first, then what the last stream lost, then messages, then output.
func (l *Link) nextFrame(s *stream, wait bool) (f frame, attached bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.stream == s {
		// Only this goroutine frees frames, since it may still have been writing one.
		for ; l.retired < l.peer.Frames && len(l.unacked) > 0; l.retired++ {
			pop(&l.unacked).release()
			s.resume = max(0, s.resume-1)
		}
		switch {
		case l.ackDue:
			l.ackDue = false
			return l.mine.frame(), true
		case !s.greeted:
		case s.resume < len(l.unacked):
			s.resume++
			return l.unacked[s.resume-1], true
		case len(l.messages) > 0:
			l.unacked = append(l.unacked, pop(&l.messages))
			l.hasRoom.Broadcast()
			continue
		case l.backlog.bytes() > 0 && l.outputSent-l.peer.Consumed < l.window:
			if f := l.backlog.pop(); f != nil {
				l.outputSent += uint64(len(f))
				l.unacked = append(l.unacked, f)
			}
			l.hasRoom.Broadcast()
			continue
		}
		if !wait {
			return nil, true
		}
		l.toWrite.Wait()
	}
	return nil, false
}

// farewellPatience is how long to look for a farewell behind bytes that are no frame.
const farewellPatience = time.Second

func (l *Link) read(s *stream) error {
	ending := &endingReader{Reader: s.in}
	in := bufio.NewReaderSize(ending, 4<<10)
	var err error
	for err == nil {
		var f frame
		if f, err = readFrame(in); err == nil {
			err = l.receive(s, f)
		}
	}
	if errors.Is(err, errMalformed) {
		giveUp := time.AfterFunc(farewellPatience, s.close)
		defer giveUp.Stop()
		for more := error(nil); more == nil && !ending.saidFarewell(); {
			_, more = ending.Read(make([]byte, len(farewell)))
		}
	}
	if ending.saidFarewell() {
		return ErrFarewell
	}
	return err
}

func (l *Link) receive(s *stream, f frame) error {
	var peer ack
	var message Message
	var call uint32
	var err error
	switch f.kind() {
	case ackFrame:
		peer, err = parseAck(f.payload())
	case messageFrame:
		message, call, err = decodeMessage(f.payload())
	case outputFrame:
		if _, err = parseOutput(f.payload()); err != nil || l.handler.Output == nil {
			err = errMalformed
		}
	}
	if err != nil {
		return err
	}

	l.mu.Lock()
	l.silence = 0
	switch f.kind() {
	case ackFrame:
		if peer.Frames > l.retired+uint64(len(l.unacked)) || peer.Consumed > l.outputSent {
			err = errMalformed
			break
		}
		l.peer, s.greeted = peer, true
		l.toWrite.Broadcast()
		l.hasRoom.Broadcast()
	case outputFrame:
		l.mine.Frames++
		l.outputs = append(l.outputs, f)
		l.toOutput.Signal()
	case messageFrame:
		l.mine.Frames++
		if len(f) >= minPooledSize {
			l.acknowledge() // so that the sender need not keep it until the next beat
		}
	}
	replies := l.calls[call&^replyBit]
	l.mu.Unlock()

	switch {
	case message == nil:
	case call&replyBit != 0:
		select {
		case replies <- message:
		default: // the caller has given up
		}
	case l.handler.Message != nil:
		l.handler.Message(message, func(reply Message) { l.send(reply, call|replyBit) })
	}
	return err
}

// Hangup breaks the current stream, which Handler.Broken then reports.
func (l *Link) Hangup() {
	l.mu.Lock()
	s := l.stream
	l.mu.Unlock()
	s.close()
}
