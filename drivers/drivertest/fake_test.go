package drivertest_test

import (
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/schema"
)

type harness struct{ *drivertest.Fake }

func (h harness) Open(testing.TB) drivers.Driver { return h.Fake }

func (h harness) Create(_ testing.TB, name string) {
	h.Add(drivers.Sandbox{Ref: drivers.Ref{Name: name}, Phase: schema.Running})
}

func TestTheFakeKeepsTheContract(t *testing.T) {
	t.Run("plain", func(t *testing.T) { drivertest.Run(t, harness{&drivertest.Fake{}}) })
	t.Run("conditional", func(t *testing.T) { drivertest.Run(t, harness{&drivertest.Fake{Conditional: true}}) })
}
