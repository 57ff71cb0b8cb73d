package sm

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/patchouli/patchouli/internal/base/request"
)

func TestFewLargeElementsCannotBeRepeatedWithoutLimit(t *testing.T) {
	const repeats = 5000
	long := strings.Repeat("0", request.MaxKeySize)
	m := started()
	expect(t, m, "1", "zadd", "z", "1", long)
	for _, operator := range []string{"zunionstore", "zinterstore"} {
		expect(t, m, errRepeatedBytes.Error(), append([]string{operator, "out", strconv.Itoa(repeats)}, slices.Repeat([]string{"z"}, repeats)...)...)
	}

	n := splitCluster(t, 1, 1<<20)
	n.expect("set weight:x "+long+"; rpush list"+strings.Repeat(" x", repeats), "[OK 5000]")
	n.expect("sort list by weight:* alpha limit 0 1", errRepeatedBytes.Error())
}

func TestATransactionCannotWorkWithoutLimit(t *testing.T) {
	const size = 1 << 20
	m := started()
	expect(t, m, strconv.Itoa(size), "setrange", "k", strconv.Itoa(size-1), "v")
	count := commandIn("0", "bitcount", "k")
	counts := slices.Repeat([]request.Command{count}, maxTransactionVisited/(size/bytesPerVisit)+2)
	inConditions := transaction(commandIn("0", "del", "k"))
	inConditions.Conditions = slices.Repeat([]request.Condition{{Command: count, Negated: true}}, len(counts))
	for _, r := range []request.Request{transaction(append([]request.Command{commandIn("0", "set", "other", "v")}, counts...)...), inConditions} {
		if got := decodeOutcomes(t, m.Apply(nil, encodeRun(t, r), 1))[0]; render(got.reply) != errTransactionTooLong.Error() {
			t.Errorf("it gave %.100s", render(got.reply))
		}
		expect(t, m, "1", "dbsize")
	}
}
