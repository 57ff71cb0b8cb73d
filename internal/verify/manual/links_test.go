package manual

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const checkout = "../../.."

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func allPages(t *testing.T) []Page {
	t.Helper()
	pages, err := Read(checkout)
	succeeds(t, err)
	return pages
}

func TestLinksResolveAndTheReadmeListsEveryPage(t *testing.T) {
	pages, anchors, listed := allPages(t), map[string][]string{}, map[string]bool{"README.md": true}
	for _, page := range pages {
		anchors[page.Path] = page.Anchors
	}
	for _, page := range pages {
		for _, link := range page.Links {
			if strings.Contains(link.Text, "://") {
				continue
			}
			file, anchor, _ := strings.Cut(link.Text, "#")
			target := page.Path
			if file != "" {
				target = path.Join(path.Dir(page.Path), file)
			}
			if _, err := os.Stat(path.Join(checkout, target)); err != nil || anchor != "" && !slices.Contains(anchors[target], anchor) {
				t.Errorf("%s: %s leads nowhere", link.Where, link.Text)
			}
			listed[target] = listed[target] || page.Path == "README.md"
		}
	}
	for _, page := range pages {
		if !listed[page.Path] {
			t.Errorf("the README does not list %s", page.Path)
		}
	}
}

func TestNamedFilesExist(t *testing.T) {
	source := regexp.MustCompile(`^(internal/[\w/.]+|\w+/[\w/]+\.go)$`)
	for _, page := range allPages(t) {
		for _, span := range page.Spans {
			if _, err := os.Stat(path.Join(checkout, span.Text)); source.MatchString(span.Text) && err != nil {
				t.Errorf("%s: there is no %s", span.Where, span.Text)
			}
		}
	}
}

// A block in another language would escape all checks by a slip of the pen.
func TestEachBlockHasAKnownLanguage(t *testing.T) {
	known := []string{"go", "sh", "console", "text", "json", "yaml", "xml"}
	for _, page := range allPages(t) {
		for _, block := range page.Blocks {
			if !slices.Contains(known, block.Language) {
				t.Errorf("%s: the language %q is none of %q", block.Where, block.Language, known)
			}
		}
	}
}
