package importer

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/patchouli/patchouli/client"
)

// A command is a name and its arguments.
type command []string

// An answer is a reply, or else the text of an error that trying again would not cure.
type answer struct {
	client.Reply
	refusal string
}

func (a answer) err(to command) error {
	if a.refusal == "" {
		return nil
	}
	return fmt.Errorf("%s was refused: %s", to[0], a.refusal)
}

func (a answer) unknownCommand() bool { return strings.HasPrefix(a.refusal, "ERR unknown command") }

// A store answers a pipeline of reads of one database. Both sides are read through one.
type store func(ctx context.Context, db string, commands []command) ([]answer, error)

// patient returns a store that waits out outages.
func (s store) patient(r *retrier) store {
	return func(ctx context.Context, db string, commands []command) (answers []answer, err error) {
		if len(commands) == 0 {
			return nil, nil
		}
		err = r.persist(ctx, func() error {
			answers, err = s(ctx, db, commands)
			return err
		})
		return answers, err
	}
}

// must is for commands whose refusal is an error.
func (s store) must(ctx context.Context, db string, commands ...command) ([]answer, error) {
	answers, err := s(ctx, db, commands)
	for i := 0; err == nil && i < len(answers); i++ {
		err = answers[i].err(commands[i])
	}
	return answers, err
}

const firstCursor = "0"

// scanPage takes apart the reply to SCAN or one of its kin.
func scanPage(r client.Reply) (cursor string, items []client.Reply, err error) {
	if len(r.Items) != 2 {
		return "", nil, fmt.Errorf("a scan was answered with %d items in place of 2", len(r.Items))
	}
	return r.Items[0].Text, r.Items[1].Items, nil
}

// scan visits the selected names of each page, which may be none.
func scan(ctx context.Context, s store, db string, selection Selection, count int, visit func(names []string) error) error {
	for cursor := firstCursor; ; {
		answers, err := s.must(ctx, db, command{"SCAN", cursor, "MATCH", selection.pattern(), "COUNT", strconv.Itoa(count)})
		if err != nil {
			return err
		}
		var items []client.Reply
		if cursor, items, err = scanPage(answers[0].Reply); err != nil {
			return err
		}
		var names []string
		for _, item := range items {
			if selection.has(item.Text) {
				names = append(names, item.Text)
			}
		}
		slices.Sort(names)
		if err := visit(slices.Compact(names)); err != nil || cursor == firstCursor {
			return err
		}
	}
}
