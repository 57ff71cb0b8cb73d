package instrument

import (
	"time"

	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/cluster/pubsub"
	"github.com/patchouli/patchouli/internal/observe/figures"
)

// Published counts messages that have left together, or have failed to, as commands.
func (s *Set) Published(door figures.Door, messages []pubsub.Message, err error, took time.Duration, who func() figures.Caller) {
	var answer []byte
	if err != nil {
		answer = reply.AppendError(nil, err.Error())
	}
	for i, m := range messages {
		name := "publish"
		if m.Sharded {
			name = "spublish"
		}
		if s.Answered(door, name, answer, took); i == 0 && s.SlowLog.Wants(took) {
			s.SlowLog.add(request.Command{Namespace: m.Namespace, Args: [][]byte{[]byte(name), []byte(m.Channel), []byte(m.Payload)}}, len(messages), took, who())
		}
	}
}
