package main

import "errors"

type simCommand struct{}

func (*simCommand) Run() error { return errors.New("this build has no simulator") }
