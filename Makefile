SEEDS ?= 5000

.PHONY: build test lint race seeds mutants bench

build:
	CGO_ENABLED=0 go build -o bin/patchouli ./cmd/patchouli

test:
	go test ./...

lint:
	go vet ./...
	golangci-lint run ./...
	cd bench && go vet ./... && golangci-lint run ./...

race:
	go test -race -short ./...

# Runs each seed twice, on one processor and on all, and compares the digests.
seeds: build
	bin/patchouli sim --seeds $(SEEDS) --for 30s --json --coverage > bin/seeds.json || { grep '"ok":false' bin/seeds.json; exit 1; }
	GOMAXPROCS=1 bin/patchouli sim --seeds $(SEEDS) --for 30s --json | diff bin/seeds.json -
	@echo "$(SEEDS) seeds passed and replayed"

# Plants bugs in the real code, one at a time, and requires the simulator to catch each.
# MUTANTS=-quick runs the subset that CI has time for.
mutants:
	go run ./internal/mutants/... $(MUTANTS)

bench:
	cd bench && go run .
