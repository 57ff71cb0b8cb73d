package api

import (
	"context"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/patchouli/patchouli/internal/caller/attach"
	"github.com/patchouli/patchouli/internal/pb"
	"github.com/patchouli/patchouli/node"
)

func TestOpenAPIHasEveryRouteAndParameter(t *testing.T) {
	type operation struct {
		Parameters []struct {
			Ref string `yaml:"$ref"`
		}
	}
	var spec struct {
		Paths      map[string]map[string]yaml.Node
		Components map[string]map[string]struct{ Name, In string }
	}
	if err := yaml.Unmarshal(openAPI, &spec); err != nil {
		t.Fatal(err)
	}
	for _, ref := range regexp.MustCompile(`#/components/(\w+)/([\w-]+)`).FindAllStringSubmatch(string(openAPI), -1) {
		if _, ok := spec.Components[ref[1]][ref[2]]; !ok {
			t.Errorf("%s is not defined", ref[0])
		}
	}
	described, served := map[string][]string{}, map[string][]string{"GET /readyz": nil, "GET /livez": nil}
	anonymous := func(path string) string { return regexp.MustCompile(`{\w+}`).ReplaceAllString(path, "{}") }
	for path, methods := range spec.Paths {
		delete(methods, "parameters")
		for method, node := range methods {
			var op operation
			if err := node.Decode(&op); err != nil {
				t.Fatal(err)
			}
			var query []string
			for _, p := range op.Parameters {
				if defined := spec.Components["parameters"][strings.TrimPrefix(p.Ref, "#/components/parameters/")]; defined.In == "query" {
					query = append(query, defined.Name)
				}
			}
			described[strings.ToUpper(method)+" "+anonymous(path)] = query
		}
	}
	for _, r := range dataRoutes {
		served[r.method+" /v1/{}/"+r.kind+strings.Repeat("/{}", r.names)] = r.query
	}
	for pattern := range (admin{&Door{Config: Config{Node: new(node.Node)}}}).routes() {
		served[anonymous(pattern)] = nil
	}
	if diff := cmp.Diff(served, described); diff != "" {
		t.Errorf("openapi.yaml differs (-served +described):\n%s", diff)
	}
}

func TestMessagesHaveTheFieldsOfWhatTheyMirror(t *testing.T) {
	var check func(reflect.Type, protoreflect.MessageDescriptor)
	check = func(of reflect.Type, message protoreflect.MessageDescriptor) {
		for of.Kind() == reflect.Slice || of.Kind() == reflect.Pointer {
			of = of.Elem()
		}
		for _, f := range reflect.VisibleFields(of) {
			name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			switch field := message.Fields().ByName(protoreflect.Name(name)); {
			case f.Anonymous:
			case field == nil:
				t.Errorf("%s lacks %s", message.Name(), name)
			case field.Message() != nil:
				check(f.Type, field.Message())
			}
		}
	}
	for of, message := range map[reflect.Type]proto.Message{
		reflect.TypeFor[node.Status]():   new(pb.GetStatusResponse),
		reflect.TypeFor[node.Proposal](): new(pb.ProposeDeploymentResponse),
		reflect.TypeFor[node.Deployed](): new(pb.DeployResponse),
		reflect.TypeFor[Settings]():      new(pb.Settings),
		reflect.TypeFor[Patch]():         new(pb.UpdateSettingsRequest),
	} {
		check(of, message.ProtoReflect().Descriptor())
	}
}

func TestEveryOperationHasItsResult(t *testing.T) {
	ctx := context.WithValue(t.Context(), callerKey{}, &caller{client: attach.Client(nil)})
	for fields, i := new(pb.Operation).ProtoReflect().Descriptor().Fields(), 0; i < fields.Len(); i++ {
		o := new(pb.Operation)
		o.ProtoReflect().Mutable(fields.Get(i))
		if removal := o.GetRemoveSortedRange(); removal != nil {
			removal.Range = new(pb.RemoveSortedRangeRequest_Ranks)
		}
		op := operationOf(ctx, o)
		if op.invalid != nil {
			t.Fatalf("%s: %v", fields.Get(i).Name(), op.invalid)
		}
		result := op.response().ProtoReflect()
		if got := result.WhichOneof(result.Descriptor().Oneofs().Get(0)).Name(); got != fields.Get(i).Name() {
			t.Errorf("%s has the result %s", fields.Get(i).Name(), got)
		}
	}
}
