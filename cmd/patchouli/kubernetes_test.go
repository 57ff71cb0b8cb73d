package main

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
)

// podSpec is the part of a StatefulSet's pods that has to agree with the command.
type podSpec struct {
	Seconds    int `yaml:"terminationGracePeriodSeconds"`
	Containers []struct {
		Args []string
		Env  []struct{ Name, Value string }
	}
}

func readPodSpec(t *testing.T) podSpec {
	t.Helper()
	text, err := os.ReadFile("../../deploy/kubernetes.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for documents := yaml.NewDecoder(strings.NewReader(string(text))); ; {
		var object struct {
			Kind string
			Spec struct{ Template struct{ Spec podSpec } }
		}
		if err := documents.Decode(&object); errors.Is(err, io.EOF) {
			t.Fatal("there is no StatefulSet")
		} else if err != nil {
			t.Fatal(err)
		}
		if object.Kind == "StatefulSet" {
			return object.Spec.Template.Spec
		}
	}
}

// flagsOf expands variables as the kubelet does, and points to the secrets of amongCredentials.
func (p podSpec) flagsOf(pod string) string {
	known := []string{"$(POD)", pod, "$(NAMESPACE)", "shop", "/secrets/peer-secret", "peer.secret", "/secrets/admin-password", "admin.password"}
	for _, variable := range p.Containers[0].Env {
		if variable.Value != "" {
			known = append(known, "$("+variable.Name+")", strings.NewReplacer(known...).Replace(variable.Value))
		}
	}
	return strings.NewReplacer(known...).Replace(strings.Join(p.Containers[0].Args[1:], " "))
}

func TestTheStatefulSetsFlagsSuitFoundersAndLaterPods(t *testing.T) {
	spec := readPodSpec(t)
	amongCredentials(t)
	const first = "patchouli-0.patchouli-peers.shop.svc:7380"
	for i, pod := range []string{"patchouli-0", "patchouli-1", "patchouli-2", "patchouli-3"} {
		c := loadConfig(t, spec.flagsOf(pod))
		founds := len(c.node.Cluster) == 3 && c.node.Join == "" && c.node.Cluster[i].Addr == c.node.Advertise
		joins := len(c.node.Cluster) == 0 && c.node.Join == first
		if founds != (i < 3) || joins == founds {
			t.Errorf("%s, at %s, has the founders %v and joins %q", pod, c.node.Advertise, c.node.Cluster, c.node.Join)
		}
		if needed := handOverTimeout + c.doors.ShutdownDelay + drainTimeout; needed >= time.Duration(spec.Seconds)*time.Second {
			t.Errorf("%s is killed after %d s, and may need %v to stop", pod, spec.Seconds, needed)
		}
	}
}
