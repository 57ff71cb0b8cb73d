package main

import (
	"runtime/debug"
	"testing"
)

func TestEachKindOfBuildIsNamed(t *testing.T) {
	const commit = "0123456789abcdef0123456789abcdef01234567"
	for _, c := range []struct{ version, commit, want string }{
		{"v1.2.3", "", "patchouli v1.2.3 (go1.26.8, darwin/arm64)"},
		{"v1.2.3+dirty", commit, "patchouli v1.2.3+dirty (commit 0123456789ab, go1.26.8, darwin/arm64)"},
		{"(devel)", "", "patchouli devel (go1.26.8, darwin/arm64)"},
		{"", "", "patchouli devel (go1.26.8, darwin/arm64)"},
	} {
		got := describeBuild(&debug.BuildInfo{
			GoVersion: "go1.26.8", Main: debug.Module{Version: c.version},
			Settings: []debug.BuildSetting{{Key: "GOOS", Value: "darwin"}, {Key: "GOARCH", Value: "arm64"}, {Key: "vcs.revision", Value: c.commit}},
		})
		if got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
