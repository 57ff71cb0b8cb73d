package sm

import (
	"encoding/binary"

	"github.com/patchouli/patchouli/internal/base/codec"
	"github.com/patchouli/patchouli/internal/base/reply"
	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/data/keyspace"
)

// allowancesMarker opens the run that sets the namespaces' quotas.
const allowancesMarker = 0x82

// AdoptAllowances returns a run for Apply that sets the quotas of all namespaces, unless the
// machine has that serial or a greater one already. The table is as keyspace.Allowances encodes it.
func AdoptAllowances(serial uint64, table string) []byte {
	return append(binary.AppendUvarint([]byte{allowancesMarker}, serial), table...)
}

// AllowancesSerial returns that of the last such run to have had an effect.
func (m *Machine) AllowancesSerial() uint64 { return m.store.AllowancesSerial() }

func (m *Machine) adoptAllowances(dst, run []byte) []byte {
	in := codec.NewReader(run[1:])
	serial, limits := in.Uvarint(), keyspace.ReadAllowances(&in)
	result := reply.AppendError(nil, errMalformed.Error())
	if in.Finish() == nil {
		m.store.AdoptAllowances(serial, limits)
		result = reply.AppendOK(nil)
	}
	return codec.AppendBytes(append(dst, byte(request.Answered)), result)
}
