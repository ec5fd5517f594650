package providerid_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/regionstack/regionstack/providerid"
)

func ExampleParse() {
	for _, text := range []string{"openstack://east/4f1c", "/4f1c", "aws:///i-1", "openstack://4f1c"} {
		switch id, err := providerid.Parse(text); {
		case errors.Is(err, providerid.ErrForeign):
			fmt.Println("not ours")
		case err != nil:
			fmt.Println(err)
		default:
			fmt.Printf("server %s in region %q\n", id.Server(), id.Region())
		}
	}
	// Output:
	// server 4f1c in region "east"
	// server 4f1c in region ""
	// not ours
	// provider ID is malformed: "openstack://4f1c": want openstack:///SERVER or openstack://REGION/SERVER
}

func ExampleID_SameServer() {
	machine, err := providerid.New("east", "4f1c")
	if err != nil {
		log.Fatal(err)
	}
	node, err := providerid.Parse("openstack:///4f1c")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(machine, machine == node, machine.SameServer(node))
	// Output: openstack://east/4f1c false true
}
