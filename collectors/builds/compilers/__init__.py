"""Stand between a build and its compilers: to set the architectures, and to spare it a compile that was done before."""
