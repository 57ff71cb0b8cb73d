package steward

import (
	"time"

	"github.com/patchouli/patchouli/internal/base/loop"
	"github.com/patchouli/patchouli/internal/cluster/control"
	"github.com/patchouli/patchouli/internal/cluster/layout"
	"github.com/patchouli/patchouli/internal/cluster/wire"
	"github.com/patchouli/patchouli/raftnode"
)

// A Controller is a node's part in the controller: the driver that hears the reports,
// and on the leader decides what is to be done.
type Controller struct {
	steward *Steward
	driver  *control.Driver
	// inOffice and published are what the last round saw.
	inOffice  bool
	published *layout.Map
}

// NewController returns a Controller for a Steward to run.
func NewController() *Controller { return &Controller{driver: control.NewDriver()} }

// NewMachine returns the controller's empty state. Any read of it gives the overview.
func (c *Controller) NewMachine() raftnode.StateMachine {
	return &controllerMachine{Machine: control.NewMachine(), controller: c}
}

type controllerMachine struct {
	*control.Machine
	controller *Controller
}

func (m *controllerMachine) Apply(op raftnode.Op) []byte {
	m.SetTime(op.Time)
	return m.Machine.Apply(op.Data)
}

func (m *controllerMachine) Read(raftnode.Op) []byte {
	return m.controller.driver.Overview(m.Machine, m.controller.now())
}

func (c *Controller) now() time.Duration { return c.steward.loop.Now() }

func (c *Controller) start(s *Steward) {
	c.steward = s
	loop.Every(s.loop, s.Host.Tuning.Tick, c.round)
}

func (c *Controller) receive(kind wire.Kind, body []byte) {
	if kind == wire.Report {
		if report, err := layout.DecodeReport(body); err == nil {
			c.driver.Observe(report, c.now())
		}
	} else if join, err := layout.DecodeJoin(body); err == nil {
		c.driver.Request(join, c.now())
	}
}

func (c *Controller) round() {
	s := c.steward
	machine, inOffice := s.Replicas.Machine(layout.Controller)
	if inOffice && !c.inOffice {
		c.driver.TakeOffice(c.now())
	}
	c.inOffice = inOffice
	c.publish()
	state, ok := machine.(*controllerMachine)
	if ok {
		c.driver.Follow(state.Machine, c.now())
	}
	if ok && inOffice && !s.pending[layout.Controller] {
		if command := c.driver.Decide(state.Machine, s.layout, c.now()); command != nil {
			s.errand(layout.Controller, command, c.publish)
		}
	}
}

// publish hands on the replica's map, if it is new. Whatever is applied is committed.
func (c *Controller) publish() {
	machine, inOffice := c.steward.Replicas.Machine(layout.Controller)
	if state, ok := machine.(*controllerMachine); ok && state.Map() != nil && state.Map() != c.published {
		c.published = state.Map()
		c.steward.OnMap(c.published, inOffice)
	}
}
