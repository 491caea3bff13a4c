package devserver

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/server/common/config"
	sqliteplugin "go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	"go.temporal.io/server/schema/sqlite"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/respawn/respawn/internal/embedded"
	"github.com/respawn/respawn/internal/home"
	"github.com/respawn/respawn/internal/wire"
	"github.com/respawn/respawn/sandbox"
)

const retention = 30 * 24 * time.Hour

// schemaFile is written once the database has its tables. SQLite gets no migration and no check of
// its own, so the file says which schema that was.
const schemaFile = "temporal/schema"

func openDatabase(dir home.Dir) (*config.SQL, error) {
	const schema = sqlite.Version + " " + sqlite.VisibilityVersion
	path := dir.Path("temporal", "temporal.db")
	database := &config.SQL{
		PluginName: sqliteplugin.PluginName, DatabaseName: path,
		ConnectAttributes: map[string]string{"mode": "rwc", "journal_mode": "wal", "synchronous": "2"},
	}
	stored, err := dir.Read(schemaFile)
	if _, missing := os.Stat(path); errors.Is(missing, fs.ErrNotExist) {
		stored = ""
	}
	switch {
	case err != nil || stored == schema:
		return database, err
	case stored != "":
		return nil, sandbox.CodeFailed.Errorf("%s has Temporal's schema %q, and this respawn needs %q; remove that folder: the bucket has every sandbox",
			dir.Path("temporal"), stored, schema)
	}
	namespace, err := sqlite.NewNamespaceConfig(clusterName, embedded.Namespace, false, map[string]enums.IndexedValueType{wire.SandboxAttribute: enums.INDEXED_VALUE_TYPE_KEYWORD})
	if err != nil {
		return nil, err
	}
	namespace.Detail.Config.Retention = durationpb.New(retention)
	for _, step := range []func() error{
		func() error {
			return cmp.Or(os.RemoveAll(dir.Path("temporal")), os.MkdirAll(dir.Path("temporal"), 0o700))
		},
		func() error { return sqlite.SetupSchema(database) },
		func() error { return sqlite.CreateNamespaces(database, namespace) },
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return database, dir.Write(schemaFile, schema)
}
