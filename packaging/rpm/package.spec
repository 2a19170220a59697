# The tree that `build` staged is packed as it is.
%global __os_install_post %{nil}
%global _build_id_links none
%global debug_package %{nil}

Name: @NAME@
Version: @VERSION@
Release: @REVISION@
Summary: @SUMMARY@
License: Apache-2.0
Group: System/Management
Packager: @MAINTAINER@
Requires: bash
Requires(post): systemd
Requires(preun): systemd
Recommends: ca-certificates

%description
FlowLink lets an AI assistant operate Linux servers without being able to
wreck them. Looking runs at once, in a kernel sandbox. A change takes a
person's approval and is recorded.

%install
cp -a %{tree}/. %{buildroot}

%post
%include %{lifecycle}
if [ "$1" = 1 ]; then installed; else upgraded; fi

%preun
%include %{lifecycle}
if [ "$1" = 0 ]; then removing; fi

%postun
%include %{lifecycle}
if [ "$1" = 0 ]; then removed; fi

%files
%dir /etc/flowlink
%config(noreplace) %verify(not group mode) /etc/flowlink/*.toml
/usr/bin/%{name}
/usr/lib/systemd/system/%{name}.service
/usr/lib/sysusers.d/%{name}.conf
/usr/lib/tmpfiles.d/%{name}.conf
/usr/share/bash-completion/completions/*
/usr/share/fish/vendor_completions.d/*
/usr/share/zsh/site-functions/*
%doc /usr/share/doc/%{name}
%doc /usr/share/man/man1/*
%license /usr/share/licenses/%{name}

%changelog
* @RPM_DATE@ @MAINTAINER@ - @VERSION@-@REVISION@
- FlowLink @VERSION@.
