package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"ranktop/procs/family"
	"ranktop/procs/ledger"
	"ranktop/procs/preload"
	"ranktop/procs/wire"
)

// preloader holds the interpreters that workers are forked from. Only tasks use it.
type preloader struct {
	folder string
	// nurseries are by their recipes' keys, and last across attempts.
	nurseries map[string]*nursery
	// waiting are the workers that have yet to be forked, by ID.
	waiting map[int]*worker
}

// nursery is a server with what it printed during its imports.
type nursery struct {
	*preload.Server
	recipe preload.Recipe
	stdio

	mu   sync.Mutex
	said [2][]byte
}

// saidBytes is how much of that is kept: what any pipe or terminal takes without a reader.
const saidBytes = 4000

// holdPreloaded keeps back the workers that are to be forked, and returns the
// others. common are the variables that the supervisor has set for all.
func (a *agent) holdPreloaded(workers []*worker, common []string) (others []*worker) {
	broods := map[*nursery][]*worker{}
	for _, w := range workers {
		if w.Preload != nil && w.program.err == nil {
			w.nursery, w.program.err = a.nurseryFor(a.recipe(w, common), broods)
		}
		if w.nursery == nil {
			others = append(others, w)
			continue
		}
		a.preloader.waiting[w.ID], broods[w.nursery] = w, append(broods[w.nursery], w)
	}
	for n, brood := range broods {
		go func() {
			_ = n.Wait() // each worker reports it
			a.forkInTurn(brood)
		}()
	}
	return others
}

// recipe leaves the server without the variables that change with the rank or the attempt.
func (a *agent) recipe(w *worker, common []string) preload.Recipe {
	own := []string{"NCCL_RAS_ADDR"}
	for _, variable := range slices.Concat(common, w.Env) {
		own = append(own, nameOf(variable))
	}
	own = slices.DeleteFunc(own, func(name string) bool {
		return slices.ContainsFunc(w.Preload.Env, func(chosen string) bool { return nameOf(chosen) == name })
	})
	shared := slices.DeleteFunc(w.environment(), func(variable string) bool {
		return slices.Contains(own, nameOf(variable)) || nameOf(variable) == ledger.Marker
	})
	workdir, _ := os.Getwd() // without one, the server inherits the agent's
	return preload.Recipe{
		Path: w.program.path, Command: preload.Parse(w.Args), Modules: w.Preload.Modules, Own: own,
		Env: append(shared, ledger.Marker+"="+a.ID+"/preload"), Cores: w.Cores, Terminal: w.wantsTerminal, Workdir: workdir,
	}
}

// nurseryFor starts a server unless there is a fresh one. Those in checked are known to be.
func (a *agent) nurseryFor(recipe preload.Recipe, checked map[*nursery][]*worker) (*nursery, error) {
	p, key := &a.preloader, recipe.Key()
	if n := p.nurseries[key]; n != nil {
		if checked[n] != nil || !n.Stale() {
			return n, nil
		}
		n.Close()
	}
	if p.folder == "" {
		scratch, err := ledger.Scratch(a.ID)
		folder := filepath.Join(scratch, "preload")
		if err == nil {
			err = preload.Install(folder)
		}
		if err != nil {
			return nil, wire.Failure{Text: fmt.Sprintf("%v; free some space in /tmp, or drop --preload", err)}
		}
		*p = preloader{folder, map[string]*nursery{}, map[int]*worker{}}
	}
	n := &nursery{recipe: recipe}
	theirs, err := n.open(recipe.Terminal)
	if err != nil {
		return nil, err
	}
	var streams [3]*os.File
	for i, fd := range theirs {
		streams[i] = os.NewFile(fd, "stream")
	}
	n.Server = preload.Start(p.folder, recipe, streams)
	for i := range n.streams {
		go func() {
			n.streams[i].follow(func() {}, n.keeper(i))
			n.stdin.Close()
		}()
	}
	p.nurseries[key] = n
	return n, nil
}

func (n *nursery) keeper(stream int) func([]byte) {
	return func(data []byte) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.said[stream] = keepTail(n.said[stream], data, saidBytes)
	}
}

func (n *nursery) printed(stream int) []byte {
	n.streams[stream].drain(n.keeper(stream))
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.said[stream][max(0, len(n.said[stream])-saidBytes):])
}

// forkInTurn forks each worker in a task of its own, so that a stop need not wait for all.
func (a *agent) forkInTurn(brood []*worker) {
	a.tasks.Put(func() {
		if w := brood[0]; a.preloader.waiting[w.ID] == w {
			delete(a.preloader.waiting, w.ID)
			w.program.err = w.nursery.explain(w.nursery.Wait())
			a.launchAll(brood[:1])
		}
		if len(brood) > 1 {
			a.forkInTurn(brood[1:])
		}
	})
}

// spawn starts a worker's process, by a fork if it has a nursery.
func (a *agent) spawn(w *worker, child family.Child) error {
	n := w.nursery
	if n == nil {
		return a.kin.Start(child)
	}
	for i := range n.streams {
		_, _ = syscall.Write(int(child.Files[1+i]), n.printed(i)) // as its own imports would have
	}
	own := slices.DeleteFunc(slices.Clone(child.Env), func(variable string) bool { return slices.Contains(n.recipe.Env, variable) })
	return n.explain(a.kin.Foster(func() (int, error) {
		return n.Fork(preload.Worker{Arguments: preload.Parse(w.Args).Arguments, Env: child.Env, Own: own, Streams: child.Files, Cores: w.Cores})
	}, child.Started, child.Exited))
}

// explain words a server's error for the user.
func (n *nursery) explain(err error) error {
	var refusal preload.Refusal
	switch {
	case errors.As(err, &refusal):
		return wire.Failure{Text: string(refusal)}
	case errors.Is(err, preload.ErrExited):
		text := err.Error()
		if said := strings.TrimSpace(string(n.printed(int(wire.Stderr)))); said != "" {
			text += fmt.Sprintf(". It said %q", said[strings.LastIndexByte(said, '\n')+1:])
		}
		return wire.Failure{Text: text}
	}
	return err
}

// dropWaiting ends the workers of a stop that have not been forked yet, as if they had been.
func (a *agent) dropWaiting(stop wire.Stop) {
	for id, w := range a.preloader.waiting {
		if stop.All || slices.Contains(stop.IDs, id) {
			delete(a.preloader.waiting, id)
			a.link.Send(wire.Started{Ref: w.Ref})
			a.link.Send(wire.Exited{Ref: w.Ref, Code: 128 + int(syscall.SIGTERM), Signal: "SIGTERM", Stopped: true})
			a.link.Send(wire.Gone{Ref: w.Ref})
		}
	}
}

func (p *preloader) close() {
	var closing sync.WaitGroup
	for _, n := range p.nurseries {
		closing.Go(n.Close)
	}
	closing.Wait()
}
