package access

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/patchouli/patchouli/internal/cluster/registry"
	"github.com/patchouli/patchouli/internal/data/sm"
)

const (
	// Everywhere stands for all namespaces in a user's lists.
	Everywhere = "*"
	// FirstAdmin is the user that a password in a node's configuration is for.
	FirstAdmin = "admin"
)

// Rights say what a user may do.
type Rights struct {
	// Admin allows everything.
	Admin bool `json:"admin,omitempty"`
	// Monitor allows reading the status, metrics, history and alerts, but no key.
	Monitor bool `json:"monitor,omitempty"`
	// Read and Write list namespaces. Write includes reading.
	Read  []string `json:"read,omitempty"`
	Write []string `json:"write,omitempty"`
}

func (r Rights) meets(need sm.Need) bool {
	has := func(list []string) bool {
		return slices.Contains(list, need.Namespace) || slices.Contains(list, Everywhere)
	}
	switch {
	case r.Admin || need.Right == sm.NoRight:
		return true
	case need.Right == sm.Administer:
		return false
	default:
		return has(r.Write) || need.Right == sm.Read && has(r.Read)
	}
}

// A User is what the cluster keeps under a name. It has no secret in the clear.
type User struct {
	Rights
	Password passwordHash `json:"password,omitempty"`
	Token    tokenHash    `json:"token,omitempty"`
}

// Users is the registry's document.
const Users registry.Document[map[string]User] = "users"

// An Edit changes the parts of a user that it sets.
type Edit struct {
	Rights *Rights
	// Password and Token, if empty, take the user's away.
	Password, Token *string
}

// ErrInvalid marks an edit that no cluster would take.
var ErrInvalid = errors.New("invalid user")

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@-]{0,62}$`)

func (e Edit) check(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("the name %.80q is not 1 to 63 letters, digits, dots, dashes, underscores and at signs, starting with a letter or digit", name)
	}
	if e == (Edit{}) {
		return errors.New("no rights, password or token are given")
	}
	if e.Rights != nil {
		for _, namespace := range slices.Concat(e.Rights.Read, e.Rights.Write) {
			if sm.CheckNamespace(namespace) != nil || !utf8.ValidString(namespace) {
				return fmt.Errorf("%.140q is not the name of a namespace, in UTF-8", namespace)
			}
		}
	}
	if e.Password != nil && *e.Password != "" {
		return CheckPassword(*e.Password)
	}
	return nil
}

// Put creates or changes a user.
func Put(ctx context.Context, store registry.Store, name string, edit Edit) error {
	return put(ctx, store, name, edit, func(map[string]User) bool { return true })
}

// Bootstrap gives FirstAdmin a password, no token and all rights, if the cluster has no user or
// force is set.
func Bootstrap(ctx context.Context, store registry.Store, password string, force bool) error {
	wanted := func(users map[string]User) bool { return force || len(users) == 0 }
	if users, err := Users.Fetch(ctx, store); err != nil || !wanted(users) {
		return err
	}
	return put(ctx, store, FirstAdmin, Edit{Rights: &Rights{Admin: true}, Password: &password, Token: new("")}, wanted)
}

func put(ctx context.Context, store registry.Store, name string, edit Edit, wanted func(map[string]User) bool) error {
	if err := edit.check(name); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	var password passwordHash
	if edit.Password != nil && *edit.Password != "" {
		password = hashPassword(*edit.Password)
	}
	return change(ctx, store, func(users map[string]User) error {
		if !wanted(users) {
			return nil
		}
		user := users[name]
		if edit.Rights != nil {
			user.Rights = *edit.Rights
		}
		if edit.Password != nil {
			user.Password = password
		}
		if edit.Token != nil {
			user.Token = hashToken(*edit.Token)
		}
		if users[name] = user; user.Password == "" && user.Token == "" {
			return fmt.Errorf("user %s would have neither a password nor a token", name)
		}
		return nil
	})
}

// Remove deletes a user.
func Remove(ctx context.Context, store registry.Store, name string) error {
	return change(ctx, store, func(users map[string]User) error {
		if _, ok := users[name]; !ok {
			return fmt.Errorf("there is no user %.80q", name)
		}
		delete(users, name)
		return nil
	})
}

// change keeps an administrator, so that a cluster is never locked for good and never falls open.
func change(ctx context.Context, store registry.Store, edit func(map[string]User) error) error {
	err := Users.Update(ctx, store, func(users *map[string]User) error {
		if *users == nil {
			*users = map[string]User{}
		}
		if err := edit(*users); err != nil {
			return err
		}
		for _, user := range *users {
			if user.Admin {
				return nil
			}
		}
		return errors.New("a cluster with users needs an administrator: the first user must be one, and the last must stay one")
	})
	if err == nil {
		store.AwaitSpread(ctx)
	}
	return err
}
