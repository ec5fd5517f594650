package regionstack_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Operators search docs/errors.md for the words of a message, so the page must change when a message does.
func TestErrorsPageQuotesRealMessages(t *testing.T) {
	page, err := os.ReadFile("docs/errors.md")
	require.NoError(t, err)
	firstCells := regexp.MustCompile("(?m)^\\| `[^|]+").FindAllString(string(page), -1)
	require.NotEmpty(t, firstCells)

	var literals []string
	for _, dir := range []string{"loadbalancer", "regions", "internal/openstack/lbaasclient", "internal/openstack/neutronclient", "internal/transport"} {
		literals = append(literals, stringLiteralsUnder(t, dir)...)
	}
	for _, quoted := range regexp.MustCompile("`[^`]+`").FindAllString(strings.Join(firstCells, "\n"), -1) {
		fragment := strings.Trim(quoted, "`")
		exists := slices.ContainsFunc(literals, func(literal string) bool { return strings.Contains(literal, fragment) })
		assert.True(t, exists, "docs/errors.md quotes %q, but no string in the source contains it", fragment)
	}
}

// stringLiteralsUnder leaves out tests and comments, since those can still have a message that the code has lost.
func stringLiteralsUnder(t *testing.T, dir string) (literals []string) {
	t.Helper()
	err := filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
				text, err := strconv.Unquote(literal.Value)
				require.NoError(t, err)
				literals = append(literals, text)
			}
		}
		return nil
	})
	require.NoError(t, err)
	return literals
}
