"""Pages and data sheets. They show what they are given, and escape all of it."""
