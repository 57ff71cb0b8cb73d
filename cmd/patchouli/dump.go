package main

type dumpCommands struct{}
