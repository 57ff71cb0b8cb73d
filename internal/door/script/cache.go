package script

import (
	"crypto/sha1" //nolint:gosec // the protocol names scripts by it
	"encoding/hex"
	"fmt"
	"strings"
	"sync"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/door/luavm"
)

// A refusal is the whole text of an error reply.
type refusal string

func (r refusal) Error() string { return string(r) }

func refusef(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

// A compiled is a script that is ready to run.
type compiled struct {
	chunk *luavm.Chunk
	size  int // of its source
	// A script with a shebang says whether it writes. Any other is found out.
	declaresWrites, declaresNoWrites bool
}

func digestOf(source []byte) string {
	sum := sha1.Sum(source) //nolint:gosec // as above
	return hex.EncodeToString(sum[:])
}

func compile(source []byte) (*compiled, error) {
	c, text := &compiled{size: len(source)}, string(source)
	if strings.HasPrefix(text, "#!") {
		end := strings.IndexByte(text, '\n')
		if end < 0 {
			return nil, refusal("ERR Invalid script shebang")
		}
		if err := c.readShebang(strings.Fields(text[:end])); err != nil {
			return nil, err
		}
		text = text[end:]
	}
	var err error
	if c.chunk, err = luavm.Compile("user_script", text); err != nil {
		return nil, refusef("ERR Error compiling script (new function): %v", err)
	}
	return c, nil
}

func (c *compiled) readShebang(words []string) error {
	if engine := words[0][len("#!"):]; !strings.EqualFold(engine, "lua") {
		return refusef("ERR Could not find scripting engine '%.128s'", engine)
	}
	for _, option := range words[1:] {
		flags, ok := strings.CutPrefix(option, "flags=")
		if !ok {
			return refusef("ERR Unknown lua shebang option: %.128s", option)
		}
		for flag := range strings.SplitSeq(flags, ",") {
			switch flag {
			case "no-writes":
				c.declaresNoWrites = true
			case "", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys": // of no consequence here
			default:
				return refusef("ERR Unexpected flag in script shebang: %.128s", flag)
			}
		}
	}
	c.declaresWrites = !c.declaresNoWrites
	return nil
}

// A cache holds scripts by digest. When it is full it drops any, since clients then send them again.
type cache struct {
	mu      sync.RWMutex
	scripts map[string]*compiled
	bytes   int
}

func (c *cache) get(digest string) *compiled {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.scripts[digest]
}

func (c *cache) put(digest string, script *compiled) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.scripts == nil {
		c.scripts = map[string]*compiled{}
	}
	if c.scripts[digest] != nil {
		return
	}
	for other, old := range c.scripts {
		if len(c.scripts) < request.MaxScripts && c.bytes+script.size <= request.MaxScriptBytes {
			break
		}
		delete(c.scripts, other)
		c.bytes -= old.size
	}
	c.scripts[digest], c.bytes = script, c.bytes+script.size
}

func (c *cache) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.scripts, c.bytes = nil, 0
}
