#!/bin/bash
# Writes into the folder $1 the little of Apple's SDK that zig lacks to link
# hesperd: the names that Go's own packages import, and one header.
set -euo pipefail
sdk=$1
src=$(go env GOROOT)/src

# stub FILE INSTALL-NAME LIBRARY-PATTERN
stub() {
	local symbols
	symbols=$(grep -rhE "^//go:cgo_import_dynamic .*$3" "$src/crypto/x509" "$src/internal/syscall" |
		awk '{ print "_" $3 }' | sort -u | paste -sd, -)
	mkdir -p "$(dirname "$1")"
	cat >"$1" <<-END
		--- !tapi-tbd
		tbd-version: 4
		targets: [ x86_64-macos, arm64-macos ]
		install-name: '$2'
		exports:
		  - targets: [ x86_64-macos, arm64-macos ]
		    symbols: [ ${symbols//,/, } ]
		...
	END
}

stub "$sdk/libresolv.tbd" /usr/lib/libresolv.9.dylib libresolv
for name in CoreFoundation Security; do
	stub "$sdk/$name.framework/$name.tbd" "/System/Library/Frameworks/$name.framework/Versions/A/$name" "$name.framework"
done

mkdir -p "$sdk/include/mach"
cat >"$sdk/include/mach/mach_vm.h" <<-END
	#include <mach/mach.h>
	kern_return_t mach_vm_region(vm_map_t, mach_vm_address_t *, mach_vm_size_t *, vm_region_flavor_t,
	    vm_region_info_t, mach_msg_type_number_t *, mach_port_t *);
END
