package protocol

// The files that the guest writes for an Exec with a Trust. Every user of the container can read them.
const (
	TrustDir = "/dev/shm/.nestbox-trust"
	// TrustBundle holds all trusted certificates as PEM, and TrustStore the same for Java.
	TrustBundle = TrustDir + "/bundle.pem"
	TrustStore  = TrustDir + "/java.p12"
	// TrustWget and TrustApt name the bundle for two programs that take it only from a configuration file.
	TrustWget = TrustDir + "/wgetrc"
	TrustApt  = TrustDir + "/apt.conf"
)

// Trust lists what a command is to trust besides the root certificates of its image. Before the Exec it is a
// message of its own, which lets a waiting guest write the files that the command is likely to need.
type Trust struct {
	// CAs are certificates in PEM.
	CAs string
	// Files are in the container and hold more. One that cannot be read is left out.
	Files []string
}

// Kind implements Message.
func (Trust) Kind() Kind { return KindTrust }
