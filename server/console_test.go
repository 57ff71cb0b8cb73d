package server_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"connectrpc.com/connect"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/dump"
	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/server"
)

func TestTheConsoleNeedsNoLoginButItsCallsDo(t *testing.T) {
	const getCaller = "POST /patchouli.v1.Identity/GetCaller {}"
	s := start(t, startNode(t), server.Config{HTTP: "0"})
	own := []string{"Origin: http://" + s.HTTPAddr(), "Sec-Fetch-Site: same-origin"}
	if answer := expect(t, s, getCaller, "200", own...); !bytes.Contains(answer, []byte(`"admin"`)) {
		t.Errorf("the caller of an open cluster is %s", answer)
	}
	var root struct{ Token string }
	if err := json.Unmarshal(expect(t, s, `POST /patchouli.v1.Admin/PutUser {"name":"root","rights":{"admin":true},"token":true}`, "200", own...), &root); err != nil {
		t.Fatal(err)
	}
	expect(t, s, "GET /", "200 <!doctype html>", "Sec-Fetch-Site: cross-site") // a link to it
	expect(t, s, getCaller, "401", own...)
	expect(t, s, getCaller, "401", "Authorization: Bearer wrong")
	expect(t, s, getCaller, `200 {"user":"root"`, append(own, "Authorization: Bearer "+root.Token)...)
	expect(t, s, getCaller, "403", "Origin: http://site.example", "Authorization: Bearer "+root.Token)
}

func TestAPlanStartsOnlyWithItsOwnDigest(t *testing.T) {
	const startPlan = `POST /patchouli.v1.Admin/StartPlan {"change":{"kind":"add-shards","count":%d},"dryRun":%t,"digest":%q}`
	n := startNode(t)
	s := start(t, n, server.Config{HTTP: "0"})
	awaitController(t, n)
	var preview struct{ Digest string }
	if err := json.Unmarshal(expect(t, s, fmt.Sprintf(startPlan, 1, true, ""), "200"), &preview); err != nil {
		t.Fatal(err)
	}
	expect(t, s, fmt.Sprintf(startPlan, 2, false, preview.Digest), `400 {"code":"failed_precondition"`)
	expect(t, s, "GET /v1/plans", `200 {"plans":[]}`)
	expect(t, s, fmt.Sprintf(startPlan, 1, false, preview.Digest), "200")
}

func TestRestoreOverRPC(t *testing.T) {
	n := startNode(t)
	s := start(t, n, server.Config{HTTP: "0"})
	t.Cleanup(http.DefaultClient.CloseIdleConnections)
	var file bytes.Buffer
	if err := n.Client().Atom("k").Set([]byte("v"), client.Never).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := n.Admin().Dump(t.Context(), dump.Selection{}, &file); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		name    string
		dump    []byte
		dryRun  bool
		refused bool
		want    string
	}{
		{name: "cut short", dump: file.Bytes()[:file.Len()-1], refused: true},
		{name: "a dry run", dump: file.Bytes(), dryRun: true},
		{name: "whole", dump: file.Bytes(), want: "v"},
	} {
		stream, err := pb.NewDumpsClient(http.DefaultClient, "http://"+s.HTTPAddr()).Restore(t.Context(), &pb.RestoreRequest{Dump: test.dump, Into: "copy", DryRun: test.dryRun})
		if err != nil {
			t.Fatal(err)
		}
		var last *pb.RestoreResponse
		for stream.Receive() {
			last = stream.Msg()
		}
		if err := stream.Err(); test.refused != (connect.CodeOf(err) == connect.CodeInvalidArgument) || !test.refused && (err != nil || last.GetTotal() != 1) {
			t.Errorf("%s: %v, %v", test.name, last, err)
		}
		stream.Close()
		if got, _ := n.Client().Namespace("copy").Atom("k").Get().Run(t.Context()); string(got) != test.want || int(last.GetRestored()) != len(test.want) {
			t.Errorf("%s left %q, and said %v", test.name, got, last)
		}
	}
}
