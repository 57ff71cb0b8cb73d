package api

import (
	"context"
	"errors"
	"net/http"

	"connectrpc.com/connect"

	"github.com/patchouli/patchouli/internal/door/access"
	"github.com/patchouli/patchouli/internal/pb"
)

// identity implements the service Identity. It is among the open routes and checks the login
// itself, since it must answer on a node that is still waiting for its cluster.
type identity struct{ *Door }

func (i identity) GetCaller(ctx context.Context, _ *pb.GetCallerRequest) (*pb.GetCallerResponse, error) {
	call, ok := connect.CallInfoForHandlerContext(ctx)
	if !ok {
		return nil, errors.New("the call has no headers")
	}
	session, err := i.login(ctx, &http.Request{Header: call.RequestHeader()})
	if err != nil {
		return nil, err
	}
	rights, known := session.RightsNow()
	if !known {
		return nil, access.ErrAnonymous
	}
	return &pb.GetCallerResponse{
		User: session.Name(), Node: i.backend.Name(),
		Rights: rightsMessage(rights),
	}, nil
}
