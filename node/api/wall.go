package api

// OpenWall asks for an address that opens the wall.
type OpenWall struct {
	Route string `json:"route,omitempty" help:"a surface and its parameters, such as history?query=retry"`
	Port  int    `json:"port,omitempty" help:"the browser's port, when ssh -L forwards another one than the wall's own"`
}

// WallAddress opens the wall once, within a few minutes.
type WallAddress struct {
	URL  string `json:"url"`
	Port int    `json:"port" help:"the wall's own port, on loopback"`
}

// The operations that let browsers in and out.
var (
	WallOpen = Declare[OpenWall, WallAddress](Spec{Name: "wall.open",
		Help: "Start the wall if need be, and get an address with a one-use ticket."})
	WallSignOut = Declare[None, None](Spec{Name: "wall.signOut", Destructive: true,
		Help: "Shut out every browser and window that has opened the wall."})
)
