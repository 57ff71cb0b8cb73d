package api

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/node"
)

func TestAnUnknownOutcomeIsNeverPassedOffAsAnother(t *testing.T) {
	uncertain := fmt.Errorf("%w: no answer", client.ErrUnknownOutcome)
	for _, err := range []error{uncertain, errors.Join(uncertain, client.ErrNotApplied, node.ErrRefused)} {
		if f := failureOf(err, node.ErrRemoved); f.status != http.StatusGatewayTimeout || f.Outcome != unknown {
			t.Errorf("%v gave %d, %s", err, f.status, f.Outcome)
		}
	}
}
