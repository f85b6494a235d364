VERSION ?= $(shell git describe --always --dirty 2>/dev/null)
PREFIX ?= $(HOME)/.local
# ./... leaves testdata out. The end-to-end tests live there, and go first since they take longest.
PACKAGES ?= $(sort $(dir $(shell find ./testdata -name '*.go'))) ./...
# Go turns cgo off where there is no C compiler, and the race detector needs it.
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
RUNS ?= 1000

.PHONY: build install test peers lint soak bench score picture dist

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X ranktop/tui/cli.release=$(VERSION)' -o bin/ranktop .

install: build
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 bin/ranktop '$(DESTDIR)$(PREFIX)/bin/ranktop'

# Most tests wait on processes, so more of them run at once than there are cores.
test: $(if $(filter no,$(PEERS)),,peers)
	PATH="$$PATH:/usr/sbin:/sbin" go run ./testdata/tally $(RACE) -count=1 -p=4 -parallel=3 -timeout=14m $(ARGS) $(PACKAGES)

# The tests skip what could not be installed. PEERS=no leaves this step out.
peers:
	@testdata/bin/install-peers || true

lint:
	go vet $(PACKAGES)
	GOOS=darwin go vet $(PACKAGES)
	golangci-lint run --allow-serial-runners $(PACKAGES)

soak:
	go test -count=1 -parallel=4 -timeout=0 ./testdata/soak -runs=$(RUNS) $(ARGS)

bench: build
	go run ./testdata/bench -binary bin/ranktop $(ARGS)

score: build peers
	go run ./testdata/score bin/ranktop $(ARGS)

picture: build
	go run ./testdata/picture bin/ranktop docs/images

dist:
	go run ./testdata/dist $(ARGS)
