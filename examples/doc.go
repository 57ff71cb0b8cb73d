// Package examples holds code as a user of Patchouli would write it. Each folder's test
// puts that code in the simulator, and shows a believable bug being caught.
package examples
