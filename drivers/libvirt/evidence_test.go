package libvirt

import (
	"strings"
	"testing"
)

func TestNoVariableOrPasswordIsInADomainsEvidence(t *testing.T) {
	got := redactXML(`<domain><name>kept</name><os><cmdline>A=secret</cmdline><initenv name='KEPT'>secret</initenv></os>
		<sysinfo><oemStrings><entry>secret</entry></oemStrings></sysinfo><graphics type='vnc' passwd='secret'/>
		<qemu:commandline><qemu:arg value='secret'/><qemu:env name='KEPT' value='secret'/></qemu:commandline></domain>`)
	if strings.Contains(got, "secret") || strings.Count(strings.ToLower(got), "kept") != 3 {
		t.Errorf("got %s", got)
	}
	if _, err := parseDescription([]byte(got)); err != nil {
		t.Error(err)
	}
}
