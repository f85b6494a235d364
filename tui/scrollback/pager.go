package scrollback

import (
	"context"
	"reflect"
	"sync"
	"time"

	"ranktop/supervisor/logs"
)

// View is what a screen wants to see.
type View struct {
	Filter
	Rows   int  // the most lines of a page; 0 while no log is on the screen
	Fold   bool // equal lines from several workers become one
	Frozen bool // new output is not looked for
}

// Page is the lines to show: the newest ones, or those from the held place on.
type Page struct {
	Filter
	Lines []Line
	Held  bool
	New   int // lines that have come since the page was held
	// Loading is set while the page or the search is unfinished.
	Loading bool
	Search  SearchState
	Err     error
}

const (
	poll = 100 * time.Millisecond
	// Once a page has not changed for quietAfter, it is looked at less often.
	quietAfter = 2 * time.Second
	quietPoll  = 300 * time.Millisecond
	// stint is how long the pager reads before it shows what it has and takes new orders.
	stint = 15 * time.Millisecond
	// restPerWork keeps a flood of output from costing more than about a tenth of a core.
	restPerWork = 10
	longestRest = time.Second
)

// Pager reads pages in the background. Its methods only leave orders, and never wait.
type Pager struct {
	mu     sync.Mutex
	orders []func(*position)
	wake   chan struct{}
}

// NewPager returns a pager that does nothing until it runs.
func NewPager() *Pager { return &Pager{wake: make(chan struct{}, 1)} }

func (p *Pager) order(o func(*position)) {
	p.mu.Lock()
	p.orders = append(p.orders, o)
	p.mu.Unlock()
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// Show changes the view. A new filter starts at the newest line.
func (p *Pager) Show(v View) { p.order(func(at *position) { at.show(v) }) }

// Scroll holds the page and moves it; past the end it follows again. shown is how many lines the screen has of it.
func (p *Pager) Scroll(by, shown int) { p.order(func(at *position) { at.scroll(by, shown) }) }

// Start goes to the oldest line.
func (p *Pager) Start() { p.order(func(at *position) { at.jump(Place{}) }) }

// Follow goes to the newest line and stays with it.
func (p *Pager) Follow() { p.order((*position).follow) }

// Search goes to the nearest line above, or else below, that has the text.
// Lines are not folded during a search, which an empty text ends.
func (p *Pager) Search(text string, above bool) {
	p.order(func(at *position) { at.startSearch(text, above) })
}

// Run publishes each page that differs from the last, until ctx ends.
func (p *Pager) Run(ctx context.Context, store logs.Store, publish func(Page)) {
	at := &position{window: newWindow(store, Filter{})}
	defer at.Close()
	var last Page
	var changed time.Time
	for ctx.Err() == nil {
		p.mu.Lock()
		orders := p.orders
		p.orders = nil
		p.mu.Unlock()
		for _, o := range orders {
			o(at)
		}
		var again <-chan time.Time
		if at.view.Rows > 0 {
			began := time.Now()
			page := at.advance(began.Add(stint))
			rest := min(max(poll, restPerWork*time.Since(began)), longestRest)
			if !reflect.DeepEqual(page, last) {
				last, changed = page, began
				publish(page)
			}
			if began.Sub(changed) > quietAfter {
				rest = max(rest, quietPoll)
			}
			if page.Loading {
				continue
			}
			if !at.view.Frozen {
				again = time.After(rest)
			}
		}
		select {
		case <-ctx.Done():
		case <-p.wake:
		case <-again:
		}
	}
}
