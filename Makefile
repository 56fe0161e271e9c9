PREFIX  ?= /usr/local
GO      ?= go
VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || echo v0.1.0)

MODULE  := github.com/p2pnet/p2pnet
MODULES := $(patsubst %/go.mod,%,$(wildcard ./go.mod */go.mod */*/go.mod))
LDFLAGS := -s -w -X $(MODULE)/cmd.release=$(VERSION)

# Microphones and speakers need cgo and PortAudio's headers; TAGS= builds without them. TAGS=portaudio,opus adds Opus,
# and the tag steam adds Steam.
CGO  := $(shell [ "$$($(GO) env CGO_ENABLED)" = 1 ] && command -v "$$($(GO) env CC)")
TAGS ?= $(if $(CGO),$(shell pkg-config --exists portaudio-2.0 2>/dev/null && echo portaudio))

# PortAudio's bindings pass stream ids as pointers, which the race build's pointer check refuses.
RACE := $(if $(CGO),-race -gcflags=github.com/gordonklaus/portaudio=-d=checkptr=0)

# More at once than there are cores, since tests of real processes mostly wait.
TESTFLAGS ?= $(RACE) -parallel 6

# Long simulations, which the race detector makes ten times as slow. Their packages' other tests run the same code under it.
LONG := EchoIsRemoved|EchoIsFoundAgain|ReferenceMayCome|AReplayEndsWith|TheFileIsAbout|LookDirections|RandomGames|WritesDoNotPileUp|NamesThePlayer|LargerSideWins|OnATerribleLink
LONG_IN := ./pkg/voice ./pkg/p2pnet ./pkg/p2pnet/world ./pkg/p2pnet/capture ./cmd/internal/stats

# For builds that are thrown away.
UNOPTIMIZED := -gcflags='all=-N -l -dwarf=false'

FUZZTIME ?= 2m
SEEDS    ?= 2000
HOURS    ?= 500
STRESS   ?= 3

.PHONY: build lib test mixed bindings bluetooth lint generate api check-generated check-api cross bench soak fuzz install uninstall dist clean help audio-hint

build: audio-hint ## Build ./p2pnet
	$(GO) build -tags '$(TAGS)' -trimpath -ldflags '$(LDFLAGS)' -o p2pnet$(shell $(GO) env GOEXE) .

lib: ## Build the C library and its header in dist/; LIBTAGS=opus adds Opus
	GO='$(GO)' scripts/lib dist -tags '$(LIBTAGS)'

audio-hint:
ifeq ($(findstring portaudio,$(TAGS)),)
	@scripts/audio-hint
endif

test: audio-hint ## Run the tests, with the race detector if there is a C compiler
	$(GO) test -tags '$(TAGS)' $(TESTFLAGS) -skip '$(LONG)' $$($(GO) list ./... | grep -v -e /internal/conn -e /internal/inspect -e /internal/mixed)
	$(GO) test ./pkg/p2pnet/internal/conn/... ./cmd/internal/inspect # these have no goroutines, and the race detector makes them ten times as slow
	$(GO) test $(LONG_IN) -run '$(LONG)|Allocate' # the last skip under the race detector
	$(GO) test -tags opus ./cmd/internal/sound -run Opus
	$(GO) test -tags steam -parallel 6 ./cmd -run Steam
	cd bench && $(GO) test ./link ./cmd/bench
	cd examples/arena && $(GO) test $(TESTFLAGS) ./game
	cd examples/depot && $(GO) test $(TESTFLAGS) ./game

mixed: ## Build the release from git history, and run it in sessions with this code
	$(GO) test -parallel 4 ./internal/mixed

bindings: lib ## Test the C library and the C# package (Linux), with STRESS runs of garbage collection under each runtime
	GO='$(GO)' scripts/bindings
	$(GO) test -count 1 -parallel 4 -timeout 0 -v ./bindings/interop -built -stress $(STRESS)

bluetooth: ## Run the tests that need Bluetooth adapters, on virtual ones under QEMU (Debian, amd64)
	GO='$(GO)' scripts/bluetooth

lint: ## Run gofmt, go vet and golangci-lint on every module and build tag
	GO='$(GO)' scripts/lint '$(TAGS)' $(MODULES)

cross: ## Compile for Windows, macOS and, the library and the bridge only, WebAssembly
	CGO_ENABLED=0 GOOS=windows GOARCH=amd64 $(GO) build -tags steam $(UNOPTIMIZED) ./...
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 $(GO) build -tags steam $(UNOPTIMIZED) ./...
	CGO_ENABLED=0 GOOS=js GOARCH=wasm $(GO) build ./pkg/... ./internal/bridge/...

generate: ## Rewrite man/, completions/, configs/all.yaml and the list of events from the code
	$(GO) run ./cmd/internal/generate

check-generated: ## Fail if "make generate" would change anything
	$(GO) run ./cmd/internal/generate -check

api: ## Rewrite the record of the public API
	GO='$(GO)' scripts/api record

check-api: ## Fail if the public API differs from its record
	GO='$(GO)' scripts/api check

bench: ## Compare with ENet, KCP and QUIC (Linux, libenet-dev); BENCHFLAGS narrows it
	cd bench && ./run $(BENCHFLAGS)

soak: ## Simulate SEEDS whole sessions, and one link for HOURS
	P2PSOAK_SEEDS=$(SEEDS) $(GO) test ./pkg/p2pnet/... ./internal/soak ./internal/transports -run Soak -timeout 0
	$(GO) test ./pkg/p2pnet/world -run RandomGames -timeout 0 -seeds $$(($(SEEDS) / 40 + 1))
	$(GO) test ./cmd/internal/stats ./cmd/internal/inspect -run NamesThePlayer -timeout 0 -v -seeds 100
	$(GO) test ./pkg/p2pnet/internal/conn -run LinkSoak -timeout 0 -v -hours $(HOURS)

fuzz: ## Run every fuzz target that matches FUZZ for FUZZTIME each
	GO='$(GO)' scripts/fuzz '$(FUZZTIME)' '$(FUZZ)'

BINDIR := $(DESTDIR)$(PREFIX)/bin
SHARE  := $(DESTDIR)$(PREFIX)/share

install: build ## Install the program, man pages and completions under DESTDIR and PREFIX
	install -d '$(BINDIR)' '$(SHARE)/man/man1' '$(SHARE)/bash-completion/completions' \
		'$(SHARE)/zsh/site-functions' '$(SHARE)/fish/vendor_completions.d'
	install -m 755 p2pnet '$(BINDIR)/p2pnet'
	install -m 644 man/*.1 '$(SHARE)/man/man1'
	install -m 644 completions/p2pnet.bash '$(SHARE)/bash-completion/completions/p2pnet'
	install -m 644 completions/_p2pnet '$(SHARE)/zsh/site-functions/_p2pnet'
	install -m 644 completions/p2pnet.fish '$(SHARE)/fish/vendor_completions.d/p2pnet.fish'

uninstall: ## Remove what install put there
	rm -f '$(BINDIR)/p2pnet' $(patsubst man/%,'$(SHARE)/man/man1/%',$(wildcard man/*.1)) \
		'$(SHARE)/bash-completion/completions/p2pnet' '$(SHARE)/zsh/site-functions/_p2pnet' \
		'$(SHARE)/fish/vendor_completions.d/p2pnet.fish'

dist: ## Build the release archives, those of the C library, and the .deb in dist/
	GO='$(GO)' LDFLAGS='$(LDFLAGS)' scripts/dist '$(VERSION)'

clean: ## Remove what was built
	rm -rf p2pnet p2pnet.exe dist bin

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' Makefile
