package manual

import (
	"regexp"
	"strings"
)

// anything stands for the part of an output that varies, or is left out.
const anything = "..."

// A Command is one step of a shell example.
type Command struct {
	Passage
	// Output is what the page says that it prints.
	Output string
}

// Commands splits a block of the language "sh", which does not show what they print, or
// "console", in which each follows a prompt. Any other block has none.
func (b Block) Commands() (commands []Command) {
	if b.Language != "sh" && b.Language != "console" {
		return nil
	}
	for line := range strings.Lines(b.Text) {
		typed, prompted := strings.CutPrefix(line, "$ ")
		switch last := len(commands) - 1; {
		case last >= 0 && goesOn(commands[last].Text):
			commands[last].Text += line
		case b.Language == "sh":
			commands = append(commands, Command{Passage{b.Where, line}, anything})
		case prompted || last < 0:
			commands = append(commands, Command{Passage{b.Where, typed}, ""})
		default:
			commands[last].Output += line
		}
	}
	return commands
}

func goesOn(command string) bool {
	if strings.Contains(command, "<<'EOF'") {
		return !strings.HasSuffix(command, "\nEOF\n")
	}
	code, _, _ := strings.Cut(command, " # ")
	return strings.HasSuffix(code, "\\\n") || strings.Count(code, "'")%2 == 1
}

var (
	invocation = regexp.MustCompile(`(?:^(?:\w+=\S+ )*patchouli| patchouli:local) +([a-z][^#|>;&]*)`)
	// An instant is a time as the product prints it, or puts it in the name of a file.
	instant = regexp.MustCompile(`\d{4}-?\d\d-?\d\dT[\d:.]+Z`)
)

// Arguments returns those of a command that runs patchouli, none of which may hold a space.
func (c Command) Arguments() []string {
	found := invocation.FindStringSubmatch(strings.NewReplacer("\\\n", "", "'", "").Replace(c.Text))
	if found == nil {
		return nil
	}
	return strings.Fields(found[1])
}

// Shows reports whether the page's output agrees with a real one, apart from white space,
// times and what "..." stands for.
func (c Command) Shows(printed string) bool {
	plain := func(text string) string {
		return strings.Join(strings.Fields(instant.ReplaceAllString(text, "TIME")), "")
	}
	var parts []string
	for part := range strings.SplitSeq(c.Output, anything) {
		parts = append(parts, regexp.QuoteMeta(plain(part)))
	}
	return regexp.MustCompile("^" + strings.Join(parts, ".*") + "$").MatchString(plain(printed))
}
