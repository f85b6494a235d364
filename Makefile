VERSION ?= $(shell git describe --always --dirty 2>/dev/null)
GO_BUILD = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X ranktop/tui/cli.release=$(VERSION)'

.PHONY: build
build:
	$(GO_BUILD) -o bin/ranktop .
