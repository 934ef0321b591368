// The functions of src/native.rs. Scripts never see them.
export const { native } = globalThis;
delete globalThis.native;
