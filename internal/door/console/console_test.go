package console_test

import (
	"context"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/door/console"
)

func get(target string, header http.Header) *httptest.ResponseRecorder {
	r, w := httptest.NewRequestWithContext(context.Background(), http.MethodGet, target, nil), httptest.NewRecorder()
	r.Header = header
	console.Serve(w, r)
	return w
}

func TestFilesAreServedUnderThePolicy(t *testing.T) {
	page := get("/", nil)
	if policy := page.Header().Get("Content-Security-Policy"); page.Code != http.StatusOK || !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the page has status %d and the policy %q", page.Code, policy)
	}
	etag := http.Header{"If-None-Match": {page.Header().Get("ETag")}}
	if same, other := get("/", etag).Code, get("/console/main.js", etag).Code; same != http.StatusNotModified || other != http.StatusOK {
		t.Errorf("the page's ETag gave %d for it, and %d for another file", same, other)
	}
	for _, target := range []string{"/console/", "/console/lib", "/console/../console.go", "/console/absent.js"} {
		if code := get(target, nil).Code; code != http.StatusNotFound {
			t.Errorf("%s gave %d", target, code)
		}
	}
}

// With no build step, nothing else would find a wrong import before a user opens its page.
func TestFilesImportWhatExistsAndParseNoMarkup(t *testing.T) {
	markup := regexp.MustCompile(`innerHTML|outerHTML|insertAdjacentHTML|document\.write|DOMParser`)
	imports := regexp.MustCompile(`import \{([^}]+)\} from '([^']+)'`)
	files := os.DirFS("static")
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		served := get("/console/"+name, nil)
		if served.Code != http.StatusOK || served.Header().Get("Content-Type") == "" {
			t.Errorf("%s has status %d and type %q", name, served.Code, served.Header().Get("Content-Type"))
		}
		source := served.Body.String()
		if found := markup.FindString(source); found != "" {
			t.Errorf("%s uses %s", name, found)
		}
		for _, statement := range imports.FindAllStringSubmatch(source, -1) {
			module := get(path.Join("/console", path.Dir(name), statement[2]), nil).Body.String()
			for imported := range strings.SplitSeq(statement[1], ",") {
				imported, _, _ = strings.Cut(strings.TrimSpace(imported), " as ")
				if !regexp.MustCompile(`export (async )?(const|let|class|function\*?) ` + imported + `\b`).MatchString(module) {
					t.Errorf("%s imports %s, which %s does not export", name, imported, statement[2])
				}
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryKindOfChangeAndStepHasItsWords(t *testing.T) {
	source, err := os.ReadFile("../../../shardctl/plan.go")
	kinds := regexp.MustCompile(`Kind = "([a-z-]+)"`).FindAllStringSubmatch(string(source), -1)
	if len(kinds) == 0 {
		t.Fatal("found no kinds:", err)
	}
	words := get("/console/cluster/words.js", nil).Body.String()
	for _, kind := range kinds {
		if !strings.Contains(words, "'"+kind[1]+"':") {
			t.Errorf("words.js lacks %s", kind[1])
		}
	}
}
