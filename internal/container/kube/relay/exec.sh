# What each exec in a worker runs. The first one asks for the relay, which comes as a size on a line and then an archive.
# Nothing follows it until the relay has said that it is ready, so head cannot read too far.
set -e
cd /var/lib/nestbox
if [ ! -d bin ]; then
	echo "need $(uname -m)"
	read -r size
	head -c "$size" >"upload.$$"
	mkdir "bin.$$"
	tar -xzof "upload.$$" -C "bin.$$"
	rm "upload.$$"
	mv "bin.$$" bin
fi
exec /bin/sh bin/relay
