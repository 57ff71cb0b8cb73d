// Package examples holds code as a user of Patchouli would write it. Folder hello has
// the README's, and shop a service with a fallback. The others' tests put their code in
// the simulator, and show a believable bug being caught.
package examples
