// Command respawn-guest is the main process of a sandbox. A worker puts it there; nobody runs it by hand.
package main

import (
	"fmt"
	"os"

	"github.com/respawn/respawn/internal/guest"
)

func main() {
	if err := guest.Main(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "respawn-guest:", err)
		os.Exit(1)
	}
}
