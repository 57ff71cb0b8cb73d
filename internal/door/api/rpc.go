package api

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// options give every service its limit, its timeout and its errors.
func (d *Door) options(maxSize int) connect.HandlerOption {
	return connect.WithHandlerOptions(
		connect.WithReadMaxBytes(maxSize),
		// The budget could not see what a compressed message takes.
		connect.WithCompression("gzip", nil, nil),
		connect.WithCodec(codec{binaryCodec, d.budget}),
		connect.WithCodec(codec{"json", d.budget}), connect.WithCodec(codec{"json; charset=utf-8", d.budget}),
		connect.WithInterceptors(interceptor{d}),
	)
}

// An interceptor lets a handler return any error of the packages below.
type interceptor struct{ *Door }

func (i interceptor) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, r connect.AnyRequest) (connect.AnyResponse, error) {
		if c, ok := ctx.Value(callerKey{}).(*caller); ok && !c.meter.take(weigh(r.Any().(proto.Message).ProtoReflect())) {
			return nil, i.translate(errNoRoom)
		}
		ctx, cancel := context.WithTimeout(ctx, i.RequestTimeout)
		defer cancel()
		response, err := next(ctx, r)
		return response, i.translate(err)
	}
}

func (i interceptor) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		return i.translate(next(ctx, conn))
	}
}

func (interceptor) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}

func (i interceptor) translate(err error) error {
	if _, coded := err.(*connect.Error); coded || err == nil { //nolint:errorlint // one that is wrapped has been given more meaning
		return err
	}
	return failureOf(err, i.Node.Err()).rpc()
}

func services(yield func(protoreflect.ServiceDescriptor) bool) {
	protoregistry.GlobalFiles.RangeFilesByPackage("patchouli.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			if !yield(file.Services().Get(i)) {
				return false
			}
		}
		return true
	})
}

func serviceNames() (names []string) {
	for service := range services {
		names = append(names, string(service.FullName()))
	}
	slices.Sort(names)
	return names
}

func isStreaming(r *http.Request) bool {
	name := strings.Replace(strings.TrimPrefix(r.URL.Path, "/"), "/", ".", 1)
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	method, ok := found.(protoreflect.MethodDescriptor)
	return ok && method.IsStreamingServer()
}
