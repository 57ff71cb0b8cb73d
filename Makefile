SEEDS ?= 5000
# The seed of the property tests. With 0 each run draws its own.
export RAPID_SEED ?= 1

.PHONY: generate build dist outside fixtures test slow browser stock lint race seeds mutants torture fuzz bench

build:
	CGO_ENABLED=0 go build -o bin/patchouli ./cmd/patchouli

# An archive for each platform, named by the version that go has recorded in its binary.
dist: PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist:
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build -trimpath -ldflags=-s -o dist/next/patchouli ./cmd/patchouli; \
		name=patchouli-$$(go version -m dist/next/patchouli | awk '$$1 == "mod" { print $$3 }' | tr -d '()')-$$os-$$arch; \
		cp -R README.md docs dist/next; \
		(cd dist; mv next $$name; tar --owner=0 --group=0 -czf $$name.tar.gz $$name; rm -r $$name); \
	done
	cd dist && sha256sum *.tar.gz > SHA256SUMS && cat SHA256SUMS

test:
	go test ./...

# Releases a copy of the checkout, and uses it from elsewhere: as an archive, by go install and by go get.
outside:
	PATCHOULI_SLOW=1 go test ./internal/verify/e2e -run '^TestAReleaseWorksOutsideTheCheckout$$' -count 1 -timeout 30m

# Adds the data folder and the dump of a release, which every later one must open.
fixtures:
	go test ./internal/verify/e2e -run '^TestWriteFixtures$$' -count 1 -fixtures.release '$(or $(RELEASE),$(error give a name, as in RELEASE=v0.2.0))'

# Real processes that grow, shrink and are killed under load.
slow:
	PATCHOULI_SLOW=1 go test ./internal/verify/e2e -run '^TestProcess' -parallel 1 -timeout 30m

# The console in Chromium, which must be on the PATH.
browser:
	PATCHOULI_SLOW=1 PATCHOULI_REQUIRE_CHROMIUM=1 go test ./internal/door/console -parallel 1 -timeout 30m

# Redis libraries as they come, through the kill of a leader. Go's cache cannot see the binary's sources.
stock:
	cd stock && go test -count 1 ./...

lint:
	go vet ./...
	golangci-lint run ./...
	cd bench && go vet ./... && golangci-lint run ./...
	cd stock && go vet ./... && golangci-lint run ./...

# The real processes run apart: their timeouts are real, and the detector slows them tenfold.
# The packages of SEQUENTIAL start no goroutine, so only their users can show a race in them.
SEQUENTIAL = internal/data/sm|internal/cluster/control|internal/verify/workload|internal/verify/rules|internal/storage/wal
race:
	go test -race -short $$(go list ./... | grep -vE '/(internal/verify/e2e|$(SEQUENTIAL))$$')
	go test -race -short ./internal/verify/e2e -parallel 2

# Runs each seed twice, on one processor and on all, and compares the digests.
seeds: build
	bin/patchouli sim --seeds $(SEEDS) --for 25s --json --coverage > bin/seeds.json || { grep '"ok":false' bin/seeds.json; exit 1; }
	GOMAXPROCS=1 bin/patchouli sim --seeds $(SEEDS) --for 25s --json | diff bin/seeds.json -
	@echo "$(SEEDS) seeds passed and replayed"

# Plants bugs in the real code, one at a time, and requires the simulator to catch each.
# MUTANTS=-quick runs the subset that CI has time for.
mutants:
	go run ./internal/verify/mutants/... $(MUTANTS)

# Runs real processes under signals and cut links, and checks their history.
# FOR is the least time under faults, SEED is random unless given, and BUG plants one.
torture: FOR ?= 2m
torture:
	go test ./internal/verify/e2e -run '^TestTorture$$' -count 1 -v -timeout 0 \
		-torture.for '$(FOR)' -torture.seed '$(or $(SEED),0)' -torture.bug '$(BUG)'

# Runs every Fuzz function of the packages IN, one after another, each for the time FOR.
fuzz: FOR ?= 10s
fuzz: IN ?= ./...
fuzz:
	@set -e; listed=$$(go test -list '^Fuzz' $(IN)) || { echo "$$listed"; exit 1; }; \
	echo "$$listed" | awk '/^Fuzz/ { names[n++] = $$1 } /^ok/ { for (i = 0; i < n; i++) print $$2, names[i]; n = 0 }' | \
	while read -r package name; do \
		echo "== $$package $$name"; \
		go test "$$package" -run '^$$' -fuzz "^$$name\$$" -fuzztime '$(FOR)' -fuzzminimizetime 100x; \
	done

# Rebuilds internal/pb from the schema. It needs buf.
generate:
	buf lint
	buf generate

bench:
	cd bench && go run . && go run . cold
