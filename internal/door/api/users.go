package api

import (
	"context"
	"maps"
	"slices"

	"github.com/patchouli/patchouli/internal/door/access"
	"github.com/patchouli/patchouli/internal/pb"
)

func (a admin) ListUsers(ctx context.Context, _ *pb.ListUsersRequest) (*pb.ListUsersResponse, error) {
	users, err := access.Users.Fetch(ctx, a.backend)
	return &pb.ListUsersResponse{Users: convert(slices.Sorted(maps.Keys(users)), func(name string) *pb.User {
		u := users[name]
		return &pb.User{
			Name: name, Rights: rightsMessage(u.Rights),
			HasPassword: u.Password != "", HasToken: u.Token != "",
		}
	})}, err
}

func (a admin) PutUser(ctx context.Context, r *pb.PutUserRequest) (*pb.PutUserResponse, error) {
	response, edit := new(pb.PutUserResponse), access.Edit{Password: r.Password}
	if rights := r.Rights; rights != nil {
		edit.Rights = &access.Rights{Admin: rights.Admin, Monitor: rights.Monitor, Read: rights.Read, Write: rights.Write}
	}
	if r.Token != nil {
		if edit.Token = &response.Token; *r.Token {
			response.Token = access.NewToken()
		}
	}
	return response, access.Put(ctx, a.backend, r.Name, edit)
}

func (a admin) DeleteUser(ctx context.Context, r *pb.DeleteUserRequest) (*pb.DeleteUserResponse, error) {
	return &pb.DeleteUserResponse{}, access.Remove(ctx, a.backend, r.Name)
}
