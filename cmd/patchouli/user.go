package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/patchouli/patchouli/internal/pb"
)

type accessCommands struct {
	User  userCommand  `cmd:"" help:"List, create, change and remove users."`
	Quota quotaCommand `cmd:"" help:"Show and set the quotas of namespaces."`
}

type userCommand struct {
	List   listUsersCommand  `cmd:"" help:"List the users and their rights."`
	Set    setUserCommand    `cmd:"" help:"Create a user, or change the parts that are given."`
	Remove removeUserCommand `cmd:"" help:"Remove a user."`
}

type listUsersCommand struct{ remote }

type listedUser struct {
	Name     string   `json:"name"`
	Admin    bool     `json:"admin"`
	Monitor  bool     `json:"monitor"`
	Read     []string `json:"read"`
	Write    []string `json:"write"`
	Password bool     `json:"has_password"`
	Token    bool     `json:"has_token"`
}

func (c *listUsersCommand) Run(ctx context.Context, out *console) error {
	response, err := ask(ctx, &c.remote, c.admin().ListUsers, &pb.ListUsersRequest{})
	if err != nil {
		return err
	}
	users, rows := []listedUser{}, [][]string{}
	yes := map[bool]string{true: "yes", false: "no"}
	for _, u := range response.Users {
		user := listedUser{u.Name, u.Rights.GetAdmin(), u.Rights.GetMonitor(), append([]string{}, u.Rights.GetRead()...), append([]string{}, u.Rights.GetWrite()...), u.HasPassword, u.HasToken}
		users = append(users, user)
		rows = append(rows, []string{u.Name, yes[user.Admin], yes[user.Monitor], yes[user.Password], yes[user.Token], strings.Join(user.Read, ","), strings.Join(user.Write, ",")})
	}
	switch {
	case c.JSON:
		return printJSON(out, map[string][]listedUser{"users": users})
	case len(users) == 0:
		return out.print("The cluster has no users, so anyone who reaches a node may do anything.")
	default:
		printTable(out.results, "USER\tADMIN\tMONITOR\tPASSWORD\tTOKEN\tREAD\tWRITE", rows)
		return nil
	}
}

type setUserCommand struct {
	Name            string     `arg:"" help:"The user's name."`
	Admin           bool       `help:"May do anything."`
	Monitor         bool       `help:"May read the status, metrics, history and alerts, but no key."`
	Read            []string   `placeholder:"NAMESPACE" help:"Namespaces to read, or '*' for all."`
	Write           []string   `placeholder:"NAMESPACE" help:"Namespaces to read and write, or '*' for all."`
	NewPasswordFile secretFile `placeholder:"FILE" xor:"password" help:"A file with the user's new password."`
	DropPassword    bool       `xor:"password" help:"Take the user's password away."`
	NewToken        bool       `xor:"token" help:"Make a token in place of any other, and print it."`
	DropToken       bool       `xor:"token" help:"Take the user's token away."`
	remote
}

func (c *setUserCommand) Help() string {
	return "Any of --admin, --monitor, --read and --write replaces all of the user's rights. The first user must be an " +
		"administrator, and from then on every node asks who is calling."
}

func (c *setUserCommand) Run(ctx context.Context, out *console, line *kong.Context) error {
	request := &pb.PutUserRequest{Name: c.Name}
	// Even as --admin=false or --write=, which take rights away.
	if slices.ContainsFunc(line.Path, func(p *kong.Path) bool {
		return p.Flag != nil && slices.Contains([]string{"admin", "monitor", "read", "write"}, p.Flag.Name)
	}) {
		request.Rights = &pb.Rights{Admin: c.Admin, Monitor: c.Monitor, Read: c.Read, Write: c.Write}
	}
	if c.NewPasswordFile != "" || c.DropPassword {
		request.Password = new(string(c.NewPasswordFile))
	}
	if c.NewToken || c.DropToken {
		request.Token = &c.NewToken
	}
	response, err := ask(ctx, &c.remote, c.admin().PutUser, request)
	switch {
	case err != nil:
		return c.explain(err, "user list")
	case c.JSON:
		return printJSON(out, struct {
			Token string `json:"token,omitempty"`
		}{response.Token})
	case c.NewToken:
		out.note("User %s is saved. This token is not shown again:", c.Name)
		return out.print(response.Token)
	default:
		out.note("User %s is saved.", c.Name)
		return nil
	}
}

type removeUserCommand struct {
	Name string `arg:"" help:"The user's name."`
	remote
}

func (c *removeUserCommand) Run(ctx context.Context, out *console) error {
	if _, err := ask(ctx, &c.remote, c.admin().DeleteUser, &pb.DeleteUserRequest{Name: c.Name}); err != nil {
		return c.explain(err, "user list")
	}
	return c.confirm(out, fmt.Sprintf("User %s is removed.", c.Name))
}

// confirm ends a command that has no result.
func (r *remote) confirm(out *console, note string) error {
	if r.JSON {
		return printJSON(out, struct{}{})
	}
	out.note("%s", note)
	return nil
}
