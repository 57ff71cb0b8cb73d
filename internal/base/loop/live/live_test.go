package live

import (
	"context"
	"strings"
	"testing"
)

func TestNoPanicEscapes(t *testing.T) {
	for name, provoke := range map[string]func(*World){
		"event": func(w *World) { w.NewLoop().Post(func() { panic("event") }) },
		"job":   func(w *World) { w.NewLoop().Go(func(context.Context) error { panic("job") }, nil) },
	} {
		w := NewWorld(nil)
		provoke(w)
		<-w.Context().Done()
		if reason := context.Cause(w.Context()); !strings.HasPrefix(reason.Error(), "panic: "+name) {
			t.Errorf("%s: stopped with %v", name, reason)
		}
		if err := w.Finish(func() error { panic("clean-up") }); err == nil || !strings.HasPrefix(err.Error(), "panic: clean-up") {
			t.Errorf("%s: finished with %v", name, err)
		}
	}
}
