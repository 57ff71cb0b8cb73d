package api

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"strconv"
	"time"
)

// These routes are not those of net/http/pprof, whose mere import would open them to anyone on
// the default mux of a program that embeds a server.
const (
	profilesPath       = "/debug/pprof/"
	longestProfile     = 10 * time.Minute
	defaultCPUProfile  = "30"
	defaultTraceLength = "1"
)

func (d *Door) serveProfile(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	var err error
	switch name := r.PathValue("name"); name {
	case "":
		listProfiles(w)
	case "profile":
		err = d.record(w, r, defaultCPUProfile, pprof.StartCPUProfile, pprof.StopCPUProfile)
	case "trace":
		err = d.record(w, r, defaultTraceLength, trace.Start, trace.Stop)
	default:
		err = writeProfile(w, r, name)
	}
	if err != nil {
		d.fail(w, r, err)
	}
}

func listProfiles(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprint(w, "profile?seconds=", defaultCPUProfile, "\ntrace?seconds=", defaultTraceLength, "\n")
	for _, p := range pprof.Profiles() {
		fmt.Fprintln(w, p.Name())
	}
}

func writeProfile(w http.ResponseWriter, r *http.Request, name string) error {
	profile, query := pprof.Lookup(name), r.URL.Query()
	debug, err := strconv.ParseUint(cmp.Or(query.Get("debug"), "0"), 10, 2)
	switch {
	case profile == nil:
		return refuse(http.StatusNotFound, "there is no profile %.80q", name)
	case err != nil:
		return refuse(http.StatusBadRequest, "debug is not 0, 1 or 2")
	case query.Has("seconds"):
		return refuse(http.StatusBadRequest, "only profile and trace take seconds; for a difference, give pprof two files")
	case name == "heap" && query.Get("gc") == "1":
		runtime.GC()
	}
	var out bytes.Buffer
	if err := profile.WriteTo(&out, int(debug)); err != nil {
		return err
	}
	if w.Header().Set("Content-Type", "application/octet-stream"); debug > 0 {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	}
	_, _ = out.WriteTo(w) // fails only if the client has gone
	return nil
}

// record runs a profile that takes time. A shutdown ends it early, with what it has.
func (d *Door) record(w http.ResponseWriter, r *http.Request, byDefault string, start func(io.Writer) error, stop func()) error {
	seconds, err := strconv.ParseFloat(cmp.Or(r.URL.Query().Get("seconds"), byDefault), 64)
	if valid := err == nil && 0 < seconds && seconds <= longestProfile.Seconds(); !valid {
		return refuse(http.StatusBadRequest, "seconds is not above 0 and at most %v", longestProfile.Seconds())
	}
	length, control := time.Duration(seconds*float64(time.Second)), http.NewResponseController(w)
	_, _ = control.SetReadDeadline(time.Time{}), control.SetWriteDeadline(time.Now().Add(length+d.stall))
	w.Header().Set("Content-Type", "application/octet-stream")
	if err := start(w); err != nil {
		return refuse(http.StatusConflict, "%v", err)
	}
	defer stop()
	ctx, cancel := context.WithTimeout(r.Context(), length)
	defer cancel()
	select {
	case <-ctx.Done():
	case <-d.draining.Done():
	}
	return nil
}
