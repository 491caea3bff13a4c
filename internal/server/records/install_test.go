package records_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

func TestInstallsAreSharedOnlyWithinAnOwnerAndAnEgress(t *testing.T) {
	keysOf := func(owner records.Owner, egress *sandbox.Egress) [2]string {
		record := records.Sandbox{Owner: owner, Settings: records.Settings{Spec: sandbox.Spec{Egress: egress}}}
		return [2]string{record.InstallKey("image", "inputs"), record.InstallHint()}
	}
	allowing := func(hosts ...string) *sandbox.Egress { return &sandbox.Egress{Allow: hosts} }
	admin := records.Owner{}

	seen := map[string]bool{}
	for _, keys := range [][2]string{
		keysOf(admin, nil),
		keysOf(admin, allowing()),
		keysOf(admin, allowing("a.test")),
		keysOf(admin, &sandbox.Egress{Inject: map[string][]string{"KEY": {"a.test"}}}),
		keysOf(records.Owner{Name: "alice"}, allowing()),
		keysOf(records.Owner{Name: "alice", Restricted: true}, allowing()),
		keysOf(records.Owner{Name: "bob", Restricted: true}, allowing()),
	} {
		for _, key := range keys {
			assert.False(t, seen[key])
			seen[key] = true
		}
	}
	assert.Equal(t, keysOf(admin, allowing("a.test", "b.test")), keysOf(admin, allowing("b.test", "a.test")))
	assert.Equal(t, "0dc34b354f986a9d70ac80e9f70cfd87", keysOf(admin, nil)[0], "installs that are cached keep their keys")
}
