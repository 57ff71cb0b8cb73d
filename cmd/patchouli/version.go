package main

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
)

type versionCommand struct{}

func (versionCommand) Run(out *console) error {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return errors.New("this binary has no record of its build")
	}
	return out.print(describeBuild(info))
}

// describeBuild goes only by what the go command has recorded, so that no way of
// building can leave a stale name. The version is a tag or a pseudo-version, with +dirty
// after uncommitted changes, or "devel" if go saw no repository.
func describeBuild(info *debug.BuildInfo) string {
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	details := fmt.Sprintf("%s, %s/%s", info.GoVersion, settings["GOOS"], settings["GOARCH"])
	if commit := settings["vcs.revision"]; commit != "" {
		details = fmt.Sprintf("commit %.12s, %s", commit, details)
	}
	return fmt.Sprintf("patchouli %s (%s)", cmp.Or(strings.Trim(info.Main.Version, "()"), "devel"), details)
}
