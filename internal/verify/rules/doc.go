// Package rules has only tests. They hold the code to the boundaries that its
// guarantees rest on: a core that a seed can replay, and a checker that shares
// nothing with what it checks.
package rules
