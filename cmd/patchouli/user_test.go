package main

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/patchouli/patchouli/internal/pb"
)

func TestUserSetSendsRightsWheneverTheyAreNamed(t *testing.T) {
	for flags, want := range map[string]*pb.Rights{
		"--new-token": nil, "--admin=false": {}, "--write=": {}, "--read a,b --write c": {Read: []string{"a", "b"}, Write: []string{"c"}},
	} {
		sent := make(chan []byte, 1)
		got := runAgainst(t.Context(), t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			sent <- body
			w.Header().Set("Content-Type", "application/proto")
		}, "user set bob "+flags)
		var request pb.PutUserRequest
		if err := proto.Unmarshal(<-sent, &request); err != nil || got.err != nil || !proto.Equal(request.Rights, want) {
			t.Errorf("%s sent %v: %v, %v", flags, &request, err, got.err)
		}
	}
}

func TestNoErrorRepeatsASecret(t *testing.T) {
	for _, flags := range []string{"--addr bob:hunter2@db.example:1", "--addr redis://bob:hunter2@db.example", "--addr 1 --password-file hunter2"} {
		if _, err := newParser(new(commandLine)).Parse(strings.Fields("status " + flags)); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", flags, err)
		}
	}
}
